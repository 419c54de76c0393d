"""The components that the settings select, and the inputs that those need."""

from dataclasses import dataclass
from typing import Self

from factloom.config.schema import Config, FeatureKind
from factloom.errors import FactloomError
from factloom.features.extractor import FeatureSpec
from factloom.nn.encoders.base import ENCODERS, Encoder
from factloom.nn.heads.base import HEADS, Head

NODE_KINDS: frozenset[FeatureKind] = frozenset(
    ["vectors", "types", "paths", "text_paths", "context"]
)


@dataclass(frozen=True)
class Architecture:
    encoder_class: type[Encoder]
    head_class: type[Head]
    has_nodes: bool  # whether the head receives the output of a `NodeEncoder`
    features: FeatureSpec

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """Raise FactloomError if the encoder or head is unknown, or if they are incompatible."""
        encoder_class = ENCODERS.get_class(config.encoder.kind)
        head_class = HEADS.get_class(config.network.head)
        if head_class.required_encoder not in (None, config.encoder.kind):
            raise FactloomError(
                f'Invalid settings. network.head = "{config.network.head}" needs '
                f'encoder.kind = "{head_class.required_encoder}", not "{config.encoder.kind}".'
            )
        has_nodes = head_class.requires_nodes or (
            config.network.background and not head_class.hashed_kinds
        )
        dense_kinds = head_class.dense_kinds | (NODE_KINDS if has_nodes else frozenset())
        declared_kinds: set[FeatureKind] = {"sentences", *dense_kinds, *head_class.hashed_kinds}
        kinds = frozenset(kind for kind in declared_kinds if getattr(config.background, kind))
        features = FeatureSpec(
            kinds,
            has_dense=bool(dense_kinds),
            has_hashed=bool(head_class.hashed_kinds),
            embeds_graph=bool(kinds & dense_kinds - {"types"}) or head_class.uses_relation_vectors,
        )
        return cls(encoder_class, head_class, has_nodes, features)
