"""What encoders and heads are built from, and what they declare to the optimizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from factloom.text.tokenizer import Tokenizer
from factloom.utils.arrays import Array


@dataclass(frozen=True)
class NetworkSpec:
    """The data-dependent inputs of a network's constructor. K counts NA, then the relations."""

    tokenizer: Tokenizer
    initial_words: Tensor | str | None  # see `Tokenizer.fit`; None leaves a transformer unset
    type_count: int
    node_chains: Array  # [K, levels]: see `heads.hierarchy`
    relation_vectors: Array  # [K, network.width]

    @property
    def class_count(self) -> int:
        return len(self.node_chains)


class ParameterGroup(NamedTuple):
    parameters: Sequence[Tensor]
    rate_factor: float = 1  # of the learning rate
    weight_decay: float = 0
    is_sparse: bool = False  # one embedding table, of which a batch uses few rows
