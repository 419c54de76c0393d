"""A network's inputs, and packed batches of them: B bags with N rows, without padding."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from factloom.config.schema import Config
from factloom.data.bags import Bags
from factloom.execution.device import copy_to_device
from factloom.features.dense import DenseFeatures
from factloom.features.extractor import GraphFeatures
from factloom.features.hashed import select_pair_features
from factloom.nn.tokenized_bags import TokenizedBags
from factloom.text.tokenizer import Tokenizer
from factloom.utils.arrays import Array, RaggedArray


class DenseBatch(NamedTuple):
    """The `DenseFeatures` of B bags, which have P graph paths and Q text paths."""

    vectors: Tensor  # [B, 2, width]
    has_vector: Tensor  # [B, 2]
    types: Tensor  # concatenated
    type_offsets: Tensor  # [2B + 1]
    context: Tensor  # [B, 2, width]
    has_context: Tensor  # [B, 2]
    paths: Tensor  # [P, 3, width]: relation, middle entity, relation
    middles: Tensor  # [Q, width]: the middle entity of each text path
    path_bag_ids: Tensor  # [P + Q]
    row_hop_ids: Tensor  # for each row of the 2Q hops of the text paths, its hop

    @classmethod
    def from_features(
        cls, features: DenseFeatures, bag_indices: Array, row_hop_ids: Array, device: torch.device
    ) -> Self:
        types = features.types[(2 * bag_indices[:, None] + [0, 1]).ravel()]
        paths, text_paths = features.paths[bag_indices], features.text_paths[bag_indices]
        columns = (
            features.vectors[bag_indices],
            features.has_vector[bag_indices],
            types.values,
            types.offsets,
            features.context[bag_indices],
            features.has_context[bag_indices],
            features.steps[paths.values],
            features.steps[text_paths.values[:, 1]],
            np.concatenate([paths.row_ids, text_paths.row_ids]),
            row_hop_ids,
        )
        return cls(*(copy_to_device(column, device) for column in columns))


class HashedBatch(NamedTuple):
    hashes: Tensor  # concatenated
    offsets: Tensor  # [FEATURE_SLOTS × B + 1]

    @classmethod
    def from_features(cls, features: RaggedArray, device: torch.device) -> Self:
        return cls(
            copy_to_device(features.values, device), copy_to_device(features.offsets, device)
        )


class BagBatch(NamedTuple):
    row_bag_ids: Tensor  # [N]
    row_offsets: Tensor  # [B + 1]
    names: Tensor  # the token ids of each head and tail, concatenated
    name_offsets: Tensor  # [2B + 1]
    dense: DenseBatch | None = None
    hashed: HashedBatch | None = None

    @property
    def bag_count(self) -> int:
        return len(self.row_offsets) - 1


@dataclass(frozen=True)
class NetworkInputs:
    """Tokenized bags with their graph features, and without labels."""

    texts: TokenizedBags
    features: GraphFeatures
    hops: TokenizedBags | None  # of `features.dense.hops`

    @classmethod
    def from_bags(
        cls, bags: Bags, tokenizer: Tokenizer, features: GraphFeatures, config: Config
    ) -> Self:
        texts, dense = TokenizedBags.from_bags(bags, tokenizer, config), features.dense
        hops = TokenizedBags.from_bags(dense.hops, tokenizer, config) if dense else None
        return cls(texts, features, hops)

    def __len__(self) -> int:
        return len(self.texts.rows)

    def get_hop_indices(self, bag_indices: Array) -> Array:
        """Return the two hops of each text path of `bag_indices`, as indices into `hops`."""
        assert self.features.dense
        return self.features.dense.text_paths[bag_indices].values[:, ::2].ravel()

    def build_bag_batch(self, bag_indices: Array, device: torch.device) -> BagBatch:
        rows, names = self.texts.rows[bag_indices], self.texts.get_name_tokens(bag_indices)
        dense, hashed = None, None
        if self.features.dense and self.hops:
            row_hop_ids = self.hops.rows[self.get_hop_indices(bag_indices)].row_ids
            dense = DenseBatch.from_features(self.features.dense, bag_indices, row_hop_ids, device)
        if self.features.hashed is not None:
            features = select_pair_features(self.features.hashed, bag_indices)
            hashed = HashedBatch.from_features(features, device)
        return BagBatch(
            copy_to_device(rows.row_ids, device),
            copy_to_device(rows.offsets, device),
            copy_to_device(names.values, device),
            copy_to_device(names.offsets, device),
            dense,
            hashed,
        )
