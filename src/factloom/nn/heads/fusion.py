"""The head of `default` and `fast`, which fuses a bag's text with its hashed graph features."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from factloom.config.schema import NetworkConfig, TrainingConfig
from factloom.features.hashed import FEATURE_SLOTS
from factloom.nn.batches import HashedBatch
from factloom.nn.heads.base import (
    HEADS,
    Dropout,
    Head,
    HeadInput,
    HeadOutput,
    Targets,
    compute_sigmoid_scores,
)
from factloom.nn.pooling import AttentionPool, deduplicate_indices
from factloom.nn.spec import ParameterGroup

FEATURE_SIZE = 64
# In training, an entity's features are zeroed, or replaced by another entity's, at these rates.
ENTITY_DROP_RATE, ENTITY_SWAP_RATE = 0.04, 0.01


class Perceptron(nn.Module):
    def __init__(self, config: NetworkConfig, text_size: int, class_count: int):
        super().__init__()
        hidden_size = 2 * config.width
        self.entry = nn.Linear(text_size + (FEATURE_SLOTS + 1) * FEATURE_SIZE, hidden_size)
        self.hidden = nn.Linear(hidden_size, hidden_size)
        self.output = nn.Linear(hidden_size, class_count - 1)
        self.output.bias.data.fill_(-math.log(6 * class_count))
        self.dropout = Dropout(config.dropout)

    def forward(self, graph_features: Tensor, *text_features: Tensor) -> Tensor:
        """Return logits [B, K − 1]. Omitted `text_features` count as zeros, at no cost."""
        head, tail, paths = graph_features.unbind(1)
        inputs = self.dropout(torch.cat([*text_features, head, tail, paths, head * tail], dim=1))
        hidden = F.linear(inputs, self.entry.weight[:, -inputs.shape[1] :], self.entry.bias).relu()
        return self.output(hidden + self.hidden(self.dropout(hidden)).relu())


@HEADS.register("fusion")
class FusionHead(Head):
    """An ensemble of separately trained perceptrons, of which half read only the graph.

    The encoder was fitted to the training labels, so a perceptron that reads the text relies on it
    too much to learn the graph features.
    """

    is_single_label = False
    hashed_kinds = frozenset(["types", "paths", "relations"])
    pretrains_on_graph = True
    has_tuned_probability = True

    def __init__(self, config: NetworkConfig, input_size: int, class_count: int):
        super().__init__()
        table = torch.zeros(config.clues, 2 * config.committee * FEATURE_SIZE)
        self.feature_table = nn.Embedding.from_pretrained(table, freeze=False, sparse=True)
        self.sentence = nn.Sequential(Dropout(config.dropout), nn.Linear(input_size, config.width))
        self.attention, self.graph_weight = AttentionPool(config.width), config.blind_share
        self.text_classifiers, self.graph_classifiers = (
            nn.ModuleList(Perceptron(config, size, class_count) for _ in range(config.committee))
            for size in (2 * config.width + 1, 1)
        )

    def forward(self, batch: HeadInput) -> HeadOutput:
        logits, weights = self._compute_logits(batch)
        text_logits, graph_logits = logits.unflatten(0, (2, -1)).mean(1)
        scores = compute_sigmoid_scores(text_logits.lerp(graph_logits, self.graph_weight))
        return HeadOutput(scores, weights)

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        return _compute_ensemble_loss(self._compute_logits(batch)[0], targets.multi_hot)

    def compute_graph_loss(self, features: HashedBatch, multi_hot: Tensor) -> Tensor:
        return _compute_ensemble_loss(self._run_ensemble(features), multi_hot)

    def get_parameter_groups(self, config: TrainingConfig) -> list[ParameterGroup]:
        return [ParameterGroup([self.feature_table.weight], config.clue_rate, is_sparse=True)]

    def _compute_logits(self, batch: HeadInput) -> tuple[Tensor, Tensor]:
        """Return the logits [perceptrons, B, K − 1] and the attention weights [N, 1]."""
        pairs, hidden = batch.pairs, self.sentence(batch.sentences).relu()
        assert pairs.hashed
        weights = self.attention.compute_weights(hidden, pairs.row_bag_ids, pairs.bag_count)
        weights = weights[:, None]
        pooled = batch.compute_bag_sums(weights * hidden), batch.compute_bag_maxima(hidden)
        size_feature = 1 - 1 / pairs.row_offsets.diff()[:, None]  # bounded, for bags of any size
        return self._run_ensemble(pairs.hashed, size_feature, *pooled), weights

    def _run_ensemble(self, features: HashedBatch, *text_features: Tensor) -> Tensor:
        """Return logits [perceptrons, B, K − 1]. Each perceptron has separate table columns.

        The graph classifiers read only the first of `text_features`, which encodes the bag's size.
        """
        columns = iter(self._embed_features(features).split(FEATURE_SIZE, dim=2))
        logits = [member(next(columns), *text_features) for member in self.text_classifiers]
        logits += [member(next(columns), *text_features[:1]) for member in self.graph_classifiers]
        return torch.stack(logits)

    def _embed_features(self, features: HashedBatch) -> Tensor:
        """Return [B, FEATURE_SLOTS, table columns]. Hashes that collide share a table row."""
        hashes, offsets = features
        rows, indices = deduplicate_indices(hashes % len(self.feature_table.weight))
        sums = F.embedding_bag(
            indices, self.feature_table(rows), offsets, mode="sum", include_last_offset=True
        )
        vectors = (sums / (1 + offsets.diff()[:, None]).sqrt()).unflatten(0, (-1, FEATURE_SLOTS))
        if not self.training:
            return vectors
        noise = torch.rand(len(vectors), 2, 1, device=vectors.device)
        # The paths are dropped or swapped whenever the head or the tail is.
        noise = torch.cat([noise, noise.amin(1, keepdim=True)], dim=1)
        is_kept = noise >= ENTITY_SWAP_RATE + ENTITY_DROP_RATE
        return torch.where(noise < ENTITY_SWAP_RATE, vectors.roll(1, 0), vectors * is_kept)


def _compute_ensemble_loss(logits: Tensor, multi_hot: Tensor) -> Tensor:
    total = F.binary_cross_entropy_with_logits(logits, multi_hot.expand_as(logits), reduction="sum")
    return total / len(multi_hot)
