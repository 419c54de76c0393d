"""ER-HG's encoders of graph features (Shen et al., section 3.3), which give one vector per kind."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from factloom.nn.batches import DenseBatch
from factloom.nn.pooling import AttentionPool, segment_sum

NODE_COUNT = 7


class NodeFeatures(NamedTuple):
    """The nodes of B pairs, in the order of `hybrid_graph.Node` without its first, the bag."""

    vectors: Tensor  # [B, NODE_COUNT, hidden_size]; zero where missing
    is_present: Tensor  # [B, NODE_COUNT]
    query: Tensor  # [B, hidden_size]: tail − head
    path_weights: Tensor  # [P + Q]


class PathEncoder(nn.Module):
    """An LSTM over each path's (entity, relation) steps (eq. 31)."""

    def __init__(self, hidden_size: int):
        super().__init__()
        self.step = nn.Linear(2 * hidden_size, hidden_size)
        self.cell = nn.LSTMCell(hidden_size, hidden_size)

    def forward(self, heads: Tensor, paths: Tensor) -> Tensor:
        """Map `heads` [P, hidden_size] and `paths` [P, 3, hidden_size] to [P, hidden_size]."""
        first_relations, middles, second_relations = paths.unbind(1)
        state = self.cell(self.step(torch.cat([heads, first_relations], dim=1)))
        return self.cell(self.step(torch.cat([middles, second_relations], dim=1)), state)[0]


class BagEncoder(nn.Module):
    """Sentence attention (eqs. 28–30), after a projection if the two sizes differ."""

    def __init__(self, input_size: int, hidden_size: int):
        super().__init__()
        self.resize = nn.Sequential()
        if input_size != hidden_size:
            self.resize.extend([nn.Linear(input_size, hidden_size), nn.Tanh()])
        self.attention = AttentionPool(hidden_size)

    def forward(
        self, row_vectors: Tensor, row_bag_ids: Tensor, bag_count: int
    ) -> tuple[Tensor, Tensor]:
        """Return the bag vectors [bag_count, hidden_size] and the attention weights [N, 1]."""
        hidden = self.resize(row_vectors)
        weights = self.attention.compute_weights(hidden, row_bag_ids, bag_count)[:, None]
        return segment_sum(hidden * weights, row_bag_ids, bag_count), weights


class NodeEncoder(nn.Module):
    def __init__(self, type_count: int, hidden_size: int, hop_size: int | None):
        """`hop_size` is the size of the row vectors of text paths, or None without text paths."""
        super().__init__()
        self.paths, self.path_attention = PathEncoder(hidden_size), AttentionPool(hidden_size)
        self.hops = BagEncoder(hop_size, hidden_size) if hop_size else None
        self.types = nn.Parameter(torch.randn(type_count, hidden_size) * 0.5)
        self.unknown = nn.Parameter(torch.randn(hidden_size) * 0.1)
        self.scale = hidden_size**0.5 / 2  # from the unit ball to the norm of the other nodes

    def forward(self, features: DenseBatch, hop_row_vectors: Tensor) -> NodeFeatures:
        bag_count, path_bag_ids = len(features.vectors), features.path_bag_ids
        has_vector = features.has_vector
        entities = torch.where(has_vector[..., None], features.vectors * self.scale, self.unknown)
        query = (entities[:, 1] - entities[:, 0]) * has_vector.all(1, keepdim=True)
        types = F.embedding_bag(
            features.types, self.types, features.type_offsets, mode="mean", include_last_offset=True
        )
        steps = features.paths * self.scale
        if self.hops:  # in a text path, each hop's bag vector replaces a relation vector
            hops, _ = self.hops(hop_row_vectors, features.row_hop_ids, 2 * len(features.middles))
            text_steps = [hops[::2], features.middles * self.scale, hops[1::2]]
            steps = torch.cat([steps, torch.stack(text_steps, dim=1)])
        paths = self.paths(entities[:, 0].index_select(0, path_bag_ids), steps)
        weights = self.path_attention.compute_weights(paths, path_bag_ids, bag_count)  # eq. 32
        vectors = [
            entities,
            types.view(bag_count, 2, -1),
            segment_sum(paths * weights[:, None], path_bag_ids, bag_count)[:, None],
            (features.context * self.scale).tanh(),
        ]
        masks = [
            has_vector.new_ones(bag_count, 2),
            features.type_offsets.diff().view(bag_count, 2) > 0,
            has_vector.new_zeros(bag_count, 1).index_fill_(0, path_bag_ids, True),
            features.has_context,
        ]
        return NodeFeatures(torch.cat(vectors, dim=1), torch.cat(masks, dim=1), query, weights)
