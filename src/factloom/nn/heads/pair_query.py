"""Heads that compute the query of their sentence attention from the pair: APCNN and KeATT."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from factloom.config.schema import NetworkConfig
from factloom.nn.batches import NetworkInputs
from factloom.nn.encoders.base import Encoder
from factloom.nn.heads.base import HEADS, HeadInput, HeadOutput, LinearHead, Targets
from factloom.nn.spec import NetworkSpec
from factloom.utils.arrays import Array

RIDGE_PENALTY = 1e-3


class GeneralScore(nn.Module):
    """The attention score sᵀ A q of a sentence s and a query q."""

    def __init__(self, input_size: int, query_size: int):
        super().__init__()
        self.key = nn.Linear(input_size, query_size, bias=False)

    def forward(self, sentences: Tensor, queries: Tensor) -> Tensor:
        return (self.key(sentences) * queries).sum(-1)


class ConcatScore(nn.Module):
    """The attention score vᵀ tanh(W [s; q]). Without W, the query would cancel in the softmax."""

    def __init__(self, input_size: int, query_size: int, hidden_size: int):
        super().__init__()
        self.key = nn.Linear(input_size, hidden_size)
        self.query = nn.Linear(query_size, hidden_size, bias=False)
        self.output = nn.Parameter(torch.randn(hidden_size) / hidden_size**0.5)

    def forward(self, sentences: Tensor, queries: Tensor) -> Tensor:
        """`sentences` and `queries` broadcast over all axes but the last."""
        return (self.key(sentences) + self.query(queries)).tanh_() @ self.output


@HEADS.register("apcnn")
class WordQueryHead(LinearHead):
    """APCNN (Ji et al. 2017): the query is the difference of the two names' word vectors."""

    def __init__(self, config: NetworkConfig, input_size: int, class_count: int, word_size: int):
        super().__init__(config, input_size, class_count)
        self.score = (
            GeneralScore(input_size, word_size)
            if config.score == "general"
            else ConcatScore(input_size, word_size, config.width)
        )

    @classmethod
    def from_spec(cls, config: NetworkConfig, spec: NetworkSpec, encoder: Encoder) -> Self:
        return cls(config, encoder.output_size, spec.class_count, encoder.words.embedding_dim)

    def compute_query(self, batch: HeadInput) -> Tensor:
        return batch.name_vectors[:, 0] - batch.name_vectors[:, 1]

    def forward(self, batch: HeadInput) -> HeadOutput:
        logits, weights = self._compute_logits(batch)
        return HeadOutput(logits.softmax(1), weights)

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        return F.cross_entropy(self._compute_logits(batch)[0], targets.label)

    def _compute_logits(self, batch: HeadInput) -> tuple[Tensor, Tensor]:
        """Return the logits [B, K] and the attention weights [N, 1]."""
        scores = self.score(batch.sentences, batch.expand_to_rows(self.compute_query(batch)))
        weights = batch.normalize_attention(scores)[:, None]
        return self.classify_bags(batch.compute_bag_sums(weights * batch.sentences), batch), weights


@HEADS.register("keatt")
class KnowledgeQueryHead(WordQueryHead):
    """KeATT: the query is tail − head in the graph embedding, projected linearly into word space.

    The equations are reconstructed from the paper's prose.
    """

    dense_kinds = frozenset(["vectors"])

    def __init__(self, config: NetworkConfig, input_size: int, class_count: int, word_size: int):
        super().__init__(config, input_size, class_count, word_size)
        self.is_joint = config.projection == "joint"
        self.projection_loss_weight = config.projection_weight
        self.projection = nn.Linear(config.width, word_size, bias=False)
        self.projection.requires_grad_(self.is_joint)
        self.scale = config.width**0.5 / 2  # as in `NodeEncoder`

    def compute_query(self, batch: HeadInput) -> Tensor:
        features = batch.pairs.dense
        assert features
        head, tail = features.vectors.unbind(1)
        has_both_vectors = features.has_vector.all(1, keepdim=True)
        return self.projection((tail - head) * self.scale) * has_both_vectors

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        if not self.is_joint:
            return super().compute_loss(batch, targets)
        features = batch.pairs.dense
        assert features
        residuals = self.projection(features.vectors * self.scale) - batch.name_vectors
        squared_errors = residuals.square().sum(2) * features.has_vector
        projection_loss = squared_errors.sum() / features.has_vector.sum().clamp(min=1)
        return super().compute_loss(batch, targets) + self.projection_loss_weight * projection_loss

    def prepare_training(self, encoder: Encoder, inputs: NetworkInputs, bag_indices: Array) -> None:
        if self.is_joint:
            return
        bags = inputs.build_bag_batch(bag_indices, self.projection.weight.device)
        assert bags.dense and inputs.features.dense
        _, first_indices = np.unique(inputs.features.entities[bag_indices], return_index=True)
        has_vector = inputs.features.dense.has_vector[bag_indices].ravel()
        indices = torch.from_numpy(first_indices[has_vector[first_indices]])
        vectors, names = bags.dense.vectors.flatten(0, 1), encoder.embed_names(bags).flatten(0, 1)
        self.fit_projection(vectors[indices], names[indices])

    @torch.no_grad()
    def fit_projection(self, entity_vectors: Tensor, name_vectors: Tensor) -> None:
        """Set the projection by ridge regression from `entity_vectors` to `name_vectors`."""
        inputs = entity_vectors * self.scale
        identity = torch.eye(inputs.shape[1], device=inputs.device)
        gram = inputs.T @ inputs + RIDGE_PENALTY * max(1, len(inputs)) * identity
        self.projection.weight.copy_(torch.linalg.solve(gram, inputs.T @ name_vectors).T)
