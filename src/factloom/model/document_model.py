"""A trained document model: the network that reads windows, and the graph's statistics for it."""

from dataclasses import dataclass

from factloom.kg.role_model import RoleModel
from factloom.nn.document.network import DocumentNetwork
from factloom.text.vocabulary import Vocabulary
from factloom.utils.arrays import Array


@dataclass(frozen=True)
class RelationProfiles:
    """What the training graph says about each of R relations."""

    roles: RoleModel
    functionality: Array  # [R]: distinct heads or distinct tails, whichever are more, per triple
    is_chained: Array  # [R]: it holds along the chains of a hierarchy
    takes_type: Array  # [1 + datatypes, R]: its tails include entities, and each datatype


@dataclass(frozen=True)
class DocumentModel:
    relations: tuple[str, ...]
    vocabulary: Vocabulary
    network: DocumentNetwork
    profiles: RelationProfiles
    fact_counts: Array  # [2]: of the training facts whose ends share a window, and a sentence
