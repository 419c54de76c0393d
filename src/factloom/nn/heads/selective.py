"""Heads that select or weight a bag's sentences separately for each relation."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from factloom.config.schema import NetworkConfig
from factloom.nn.encoders.base import Encoder
from factloom.nn.heads.base import (
    HEADS,
    BackgroundLogits,
    Head,
    HeadInput,
    HeadOutput,
    LinearHead,
    Targets,
    compute_diagonal_scores,
    compute_sigmoid_scores,
)
from factloom.nn.pooling import compute_weighted_sums, segment_softmax, segment_sum
from factloom.nn.spec import NetworkSpec


@HEADS.register("sentence")
class SentenceHead(LinearHead):
    """Trains each sentence with its bag's label. A bag's score is its sentences' maximum."""

    def forward(self, batch: HeadInput) -> HeadOutput:
        scores = self.classify_sentences(batch).softmax(1)
        return HeadOutput(batch.compute_bag_maxima(scores), _compute_hard_attention(scores, batch))

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        return F.cross_entropy(self.classify_sentences(batch), batch.expand_to_rows(targets.label))


@HEADS.register("one")
class AtLeastOneHead(SentenceHead):
    """Zeng et al. 2015: trains only the sentence with the highest probability of the label."""

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        labels, prior = batch.expand_to_rows(targets.label), batch.expand_to_rows(self.prior(batch))
        logits = (self.classifier(batch.sentences) + prior).detach()  # selection has no dropout
        weights = _compute_hard_attention(-F.cross_entropy(logits, labels, reduction="none"), batch)
        losses = F.cross_entropy(self.classify_sentences(batch), labels, reduction="none")
        return weights @ losses / batch.pairs.bag_count


def _compute_hard_attention(scores: Tensor, batch: HeadInput) -> Tensor:
    """Return weights that are uniform over each bag's rows of maximal `scores`, and else zero."""
    maxima = batch.expand_to_rows(batch.compute_bag_maxima(scores))
    return batch.normalize_attention(torch.where(scores == maxima, 0.0, -torch.inf))


@HEADS.register("att")
class SelectiveAttentionHead(LinearHead):
    """Lin et al. 2016: the query is the classifier's row for a relation, times a diagonal."""

    def __init__(self, config: NetworkConfig, input_size: int, class_count: int):
        super().__init__(config, input_size, class_count)
        self.diagonal = nn.Parameter(torch.ones(input_size))

    def forward(self, batch: HeadInput) -> HeadOutput:
        weights = batch.normalize_attention(self._score_sentences(batch))
        row_logits = self.classify_sentences(batch)
        logits = compute_weighted_sums(weights, row_logits, batch.pairs.row_offsets)
        return HeadOutput(compute_diagonal_scores(logits), weights)

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        row_labels = batch.expand_to_rows(targets.label)[:, None]
        weights = batch.normalize_attention(self._score_sentences(batch).gather(1, row_labels))
        bag_vectors = batch.compute_bag_sums(weights * batch.sentences)
        return F.cross_entropy(self.classify_bags(bag_vectors, batch), targets.label)

    def _score_sentences(self, batch: HeadInput) -> Tensor:
        """Return the attention scores [N, K]."""
        return batch.sentences @ (self.classifier.weight * self.diagonal).T


@HEADS.register("relation-aware")
class RelationAwareHead(SelectiveAttentionHead):
    """Ye and Ling 2019: intra-bag attention for every relation in training too, and then inter-bag
    attention within a group of bags."""

    group_size = 5

    def __init__(self, config: NetworkConfig, input_size: int, class_count: int):
        super().__init__(config, input_size, class_count)
        self.diagonal.requires_grad_(False)  # A = I

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        """A bag's vector b_r is a weighted sum of rows, so W_r · b_r needs only the weights."""
        rows, row_bag_ids = batch.sentences, batch.pairs.row_bag_ids
        weights = batch.normalize_attention(F.linear(rows, self.classifier.weight))
        row_logits, prior = F.linear(self.dropout(rows), self.classifier.weight), self.prior(batch)
        if targets.group is None:
            logits = batch.compute_bag_sums(weights * row_logits) + prior
            return F.cross_entropy(logits + self.classifier.bias, targets.label)

        group_ids, max_group_count = targets.group, batch.pairs.bag_count
        row_group_ids, gram = batch.expand_to_rows(group_ids), rows @ rows.T
        is_same_bag = row_bag_ids == row_bag_ids[:, None]
        is_peer_bag = (row_group_ids == row_group_ids[:, None]) & ~is_same_bag
        squared_norms = batch.compute_bag_sums(weights * (gram * is_same_bag @ weights))
        weights = weights * batch.expand_to_rows((squared_norms + 1e-12).rsqrt())  # ‖b_r‖ = 1
        similarities = batch.compute_bag_sums(weights * (gram * is_peer_bag @ weights))
        bag_weights = segment_softmax(similarities, group_ids, max_group_count)
        logits = batch.compute_bag_sums(weights * row_logits) + prior
        logits = segment_sum(bag_weights * logits, group_ids, max_group_count)[group_ids]
        losses = F.cross_entropy(logits + self.classifier.bias, targets.label, reduction="none")
        group_sizes = segment_sum(torch.ones_like(losses), group_ids, max_group_count)
        loss_weights = 1 / group_sizes[group_ids]  # so that each group counts once
        return loss_weights @ losses / loss_weights.sum()


@HEADS.register("pare")
class PassageHead(Head):
    """PARE's σ(w · v_r + c), from the values that `PassageEncoder` appends to each row vector."""

    is_single_label = False
    required_encoder = "passage"

    def __init__(self, config: NetworkConfig, class_count: int):
        super().__init__()
        self.relation_count = class_count - 1
        self.bias = nn.Parameter(torch.tensor(-5.0))
        self.prior = BackgroundLogits(config, self.relation_count)

    @classmethod
    def from_spec(cls, config: NetworkConfig, spec: NetworkSpec, encoder: Encoder) -> Self:
        return cls(config, spec.class_count)

    def forward(self, batch: HeadInput) -> HeadOutput:
        logits, weights = self._compute_logits(batch)
        na_weights = weights.mean(1, keepdim=True)
        return HeadOutput(compute_sigmoid_scores(logits), torch.cat([na_weights, weights], dim=1))

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        logits, _ = self._compute_logits(batch)
        return F.binary_cross_entropy_with_logits(logits, targets.multi_hot) * self.relation_count

    def _compute_logits(self, batch: HeadInput) -> tuple[Tensor, Tensor]:
        """Return the logits [B, K − 1] and the attention weights [N, K − 1]."""
        log_sums, values = batch.sentences[:, -2 * self.relation_count :].chunk(2, dim=1)
        weights = batch.normalize_attention(log_sums)
        return batch.compute_bag_sums(weights * values) + self.bias + self.prior(batch), weights
