"""Heads that follow a tree of relations: KATT and ToHRE.

`chains` is [K, levels]: each class's node ids, from below the root down to its leaf. Nodes are
numbered level by level, so the last K are the leaves, in the order of the classes.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from factloom.config.schema import NetworkConfig
from factloom.nn.encoders.base import Encoder
from factloom.nn.heads.base import (
    HEADS,
    BackgroundLogits,
    Dropout,
    Head,
    HeadInput,
    HeadOutput,
    LinearHead,
    Targets,
    compute_diagonal_scores,
)
from factloom.nn.heads.pair_query import ConcatScore
from factloom.nn.pooling import compute_weighted_sums
from factloom.nn.spec import NetworkSpec

NODE_SIZE = 50


def find_parents(chains: Tensor) -> Tensor:
    """Return each node's parent id. The root's id follows those of all other nodes."""
    root = int(chains.max()) + 1
    parents = torch.full([root], root)
    parents[chains[:, 1:]] = chains[:, :-1]
    return parents


@HEADS.register("katt")
class KnowledgeAwareHead(LinearHead):
    """KATT (Zhang et al. 2019): relation vectors, convolved over the tree, attend at each level."""

    uses_relation_tree = True
    uses_relation_vectors = True

    chains: Tensor
    parent_mean: Tensor
    child_mean: Tensor

    def __init__(
        self, config: NetworkConfig, input_size: int, chains: Tensor, leaf_vectors: Tensor
    ):
        (class_count, level_count), size = chains.shape, leaf_vectors.shape[1]
        super().__init__(config, level_count * input_size, class_count)
        parents = find_parents(chains)
        parent_mean = F.pad(F.one_hot(parents), (0, 0, 0, 1)).float()
        child_mean = F.normalize(parent_mean.T, p=1)
        buffers = {"chains": chains, "parent_mean": parent_mean, "child_mean": child_mean}
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)
        padded_leaves = F.pad(leaf_vectors * size**0.5 / 2, (0, 0, len(parents) - class_count, 1))
        vectors = padded_leaves
        for _ in range(level_count):  # an inner node starts as the mean of its children
            vectors = padded_leaves + child_mean @ vectors
        self.vectors = nn.Parameter(vectors)
        self.layers = nn.ModuleList(nn.Linear(3 * size, size) for _ in range(2))
        self.score = ConcatScore(input_size, 2 * size, NODE_SIZE)
        self.level_query = nn.Parameter(torch.randn(input_size) / input_size**0.5)

    @classmethod
    def from_spec(cls, config: NetworkConfig, spec: NetworkSpec, encoder: Encoder) -> Self:
        leaf_vectors = torch.from_numpy(spec.relation_vectors).float()
        return cls(config, encoder.output_size, torch.from_numpy(spec.node_chains), leaf_vectors)

    def compute_queries(self) -> Tensor:
        """Return each node's initial and final vector [nodes, 2 × size], without the root."""
        states = self.vectors
        for layer in self.layers:
            neighborhoods = [states, self.parent_mean @ states, self.child_mean @ states]
            states = layer(torch.cat(neighborhoods, dim=1)).tanh()
        return torch.cat([self.vectors, states], dim=1)[:-1]

    def forward(self, batch: HeadInput) -> HeadOutput:
        scores = self.score(batch.sentences[:, None], self.compute_queries())
        weights, levels = batch.normalize_attention(scores), self.chains.T
        level_weights = self._score_nodes(batch, weights)[levels].softmax(0)
        logits = self.classifier.bias + self.prior(batch)
        matrices = self.classifier.weight.chunk(len(levels), dim=1)
        for nodes, level_weight, matrix in zip(levels, level_weights, matrices, strict=True):
            row_weights = weights[:, nodes] * batch.expand_to_rows(level_weight.T)
            row_logits = batch.sentences @ matrix.T
            logits = logits + compute_weighted_sums(
                row_weights, row_logits, batch.pairs.row_offsets
            )
        return HeadOutput(compute_diagonal_scores(logits), weights[:, levels[-1]])

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        scores = self.score(
            batch.sentences[:, None],
            self.compute_queries()[batch.expand_to_rows(self.chains[targets.label])],
        )
        weights = batch.normalize_attention(scores)
        vectors = compute_weighted_sums(weights, batch.sentences, batch.pairs.row_offsets)
        vectors = vectors * (vectors.tanh() @ self.level_query).softmax(0)[..., None]
        logits = self.classify_bags(vectors.transpose(0, 1).flatten(1), batch)
        return F.cross_entropy(logits, targets.label)

    def _score_nodes(self, batch: HeadInput, weights: Tensor) -> Tensor:
        """Return the level attention scores [nodes, B] for the row attention `weights` [N, nodes].

        A bag of one row has the same vector at every node, so its scores stay zero.
        """
        sizes = batch.pairs.row_offsets.diff()
        has_several_rows = sizes > 1
        row_mask = batch.expand_to_rows(has_several_rows)
        offsets = F.pad(sizes[has_several_rows].cumsum(0), (1, 0))
        bag_vectors = compute_weighted_sums(weights[row_mask], batch.sentences[row_mask], offsets)
        scores = weights.new_zeros(weights.shape[1], batch.pairs.bag_count)
        scores[:, has_several_rows] = bag_vectors.tanh_() @ self.level_query
        return scores


@HEADS.register("tohre")
class TopDownHead(Head):
    """ToHRE (Yu et al. 2020): one choice among siblings at each level, each with its attention."""

    uses_relation_tree = True

    chains: Tensor
    parents: Tensor
    sibling_mask: Tensor  # [nodes, nodes]: 0 for nodes with the same parent, or else −∞

    def __init__(self, config: NetworkConfig, input_size: int, chains: Tensor):
        super().__init__()
        parents, hidden_size = find_parents(chains), 4 * config.width
        sibling_mask = torch.where(parents == parents[:, None], 0.0, -torch.inf)
        buffers = {"chains": chains, "parents": parents, "sibling_mask": sibling_mask}
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)
        self.queries = nn.Linear(input_size, len(parents), bias=False)
        self.vectors = nn.Parameter(torch.randn(len(parents) + 1, NODE_SIZE) / NODE_SIZE**0.5)
        self.bias = nn.Parameter(torch.zeros(len(parents)))
        self.from_bag = nn.Linear(input_size, hidden_size)
        self.from_parent = nn.Linear(NODE_SIZE, hidden_size, bias=False)
        self.output = nn.Linear(hidden_size, NODE_SIZE)
        self.dropout, self.prior = Dropout(config.dropout), BackgroundLogits(config, len(parents))

    @classmethod
    def from_spec(cls, config: NetworkConfig, spec: NetworkSpec, encoder: Encoder) -> Self:
        return cls(config, encoder.output_size, torch.from_numpy(spec.node_chains))

    def forward(self, batch: HeadInput) -> HeadOutput:
        weights = batch.normalize_attention(self.queries(batch.sentences))
        nodes = torch.arange(len(self.parents), device=weights.device)[:, None]
        scores = self._compute_log_probabilities(weights, nodes, batch)[self.chains].sum(1).exp()
        return HeadOutput(scores.T, weights[:, self.chains[:, -1]])

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        chains = self.chains[targets.label]
        scores = self.queries(batch.sentences).gather(1, batch.expand_to_rows(chains))
        weights = batch.normalize_attention(scores)
        return -self._compute_log_probabilities(weights, chains.T, batch).sum(0).mean()

    def _compute_log_probabilities(
        self, weights: Tensor, nodes: Tensor, batch: HeadInput
    ) -> Tensor:
        """Return log P(node | parent) [Q, B] for `nodes` [Q, B or 1] and attention [N, Q]."""
        row_vectors = self.from_bag(self.dropout(batch.sentences))
        hidden = compute_weighted_sums(weights, row_vectors, batch.pairs.row_offsets)
        hidden += self.from_parent(self.vectors)[self.parents[nodes]]
        logits = F.linear(self.output(hidden.relu_()).relu(), self.vectors[:-1], self.bias)
        log_probabilities = (logits + self.prior(batch) + self.sibling_mask[nodes]).log_softmax(2)
        return log_probabilities.gather(2, nodes.expand(logits.shape[:2])[..., None])[..., 0]
