"""The interface of a head, for B bags with N rows. The K classes are NA, then the relations."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from factloom.config.schema import FeatureKind, NetworkConfig, TrainingConfig
from factloom.nn.batches import BagBatch, HashedBatch, NetworkInputs
from factloom.nn.encoders.base import Encoder
from factloom.nn.node_encoder import NODE_COUNT, NodeFeatures
from factloom.nn.pooling import segment_max, segment_softmax, segment_sum
from factloom.nn.registry import Registry
from factloom.nn.spec import NetworkSpec, ParameterGroup
from factloom.utils.arrays import Array


class HeadInput(NamedTuple):
    sentences: Tensor  # [N, input_size]: the encoder's row vectors
    pairs: BagBatch
    name_vectors: Tensor  # [B, 2, word_size]: each mention's mean word vector, without a gradient
    nodes: NodeFeatures | None  # None unless `Architecture.has_nodes`

    def normalize_attention(self, scores: Tensor) -> Tensor:
        """Return the softmax of `scores` [N, *] over each bag's rows."""
        return segment_softmax(scores, self.pairs.row_bag_ids, self.pairs.bag_count)

    def expand_to_rows(self, values: Tensor) -> Tensor:
        """Repeat `values` [B, *] for each row of a bag, giving [N, *]."""
        return values.index_select(0, self.pairs.row_bag_ids)

    def compute_bag_sums(self, values: Tensor) -> Tensor:
        """Sum `values` [N, *] over each bag's rows, giving [B, *]."""
        return segment_sum(values, self.pairs.row_bag_ids, self.pairs.bag_count)

    def compute_bag_maxima(self, values: Tensor) -> Tensor:
        """Return the maximum [B, *] of `values` [N, *] over each bag's rows."""
        return segment_max(values, self.pairs.row_bag_ids, self.pairs.bag_count)


class Targets(NamedTuple):
    multi_hot: Tensor  # [B, K − 1]: all of each bag's labels
    label: Tensor  # [B]: the target class, for a head with `is_single_label`
    group: Tensor | None = None  # [B]: zero-based ids of the groups of bags that share a loss
    support_labels: Tensor | None = None  # [B, K − 1]: the targets of `support`, if not `multi_hot`


class HeadOutput(NamedTuple):
    scores: Tensor  # [B, K], from 0 to 1
    sentence_weights: Tensor  # [N, K], or [N, 1] if they are the same for every class
    node_weights: Tensor | None = None


class Head(nn.Module):
    """Turns a bag's row vectors into scores. The class attributes declare what it needs."""

    is_single_label = True  # a bag with several labels is trained once for each
    group_size = 1  # above 1, a second stage of training groups the bags of one relation
    required_encoder: str | None = None
    requires_nodes = False  # `HeadInput.nodes`, which `network.background` gives to other heads
    dense_kinds: frozenset[FeatureKind] = frozenset()  # read from `BagBatch.dense`
    hashed_kinds: frozenset[FeatureKind] = frozenset()  # read from `BagBatch.hashed`
    uses_relation_tree = False  # `NetworkSpec.node_chains`
    uses_relation_vectors = False  # `NetworkSpec.relation_vectors`
    pretrains_on_graph = False  # through `compute_graph_loss`
    has_tuned_probability = False  # whether the section `probability` of the settings applies

    @classmethod
    def from_spec(cls, config: NetworkConfig, spec: NetworkSpec, encoder: Encoder) -> Self:
        return cls(config, encoder.output_size, spec.class_count)

    def forward(self, batch: HeadInput) -> HeadOutput:
        raise NotImplementedError

    def compute_loss(self, batch: HeadInput, targets: Targets) -> Tensor:
        raise NotImplementedError

    def compute_graph_loss(self, features: HashedBatch, multi_hot: Tensor) -> Tensor:
        """Return the loss of pairs that have graph features and no text."""
        raise NotImplementedError

    def get_parameter_groups(self, config: TrainingConfig) -> list[ParameterGroup]:
        """Return the parameter groups that need other optimizer settings than the default."""
        return []

    def prepare_training(self, encoder: Encoder, inputs: NetworkInputs, bag_indices: Array) -> None:
        """Fit the parameters that have a closed-form solution, before training on `bag_indices`."""


HEADS = Registry[Head]("network.head", "factloom.nn.heads")


class BackgroundLogits(nn.Module):
    """An MLP over ER-HG's concatenated nodes, whose output a baseline head adds to its logits."""

    def __init__(self, config: NetworkConfig, output_size: int):
        super().__init__()
        self.output_size, hidden_size = output_size, 2 * config.width
        self.layers = nn.Sequential()
        if config.background:
            hidden = nn.Linear(NODE_COUNT * config.width, hidden_size)
            output = nn.Linear(hidden_size, output_size, bias=False)
            self.layers.extend([hidden, nn.ReLU(), nn.Dropout(0.2), output])

    def forward(self, batch: HeadInput) -> Tensor:
        """Return logits [B, output_size], which are zero if `batch` has no nodes."""
        if batch.nodes is None:
            return batch.sentences.new_zeros(batch.pairs.bag_count, self.output_size)
        return self.layers(batch.nodes.vectors.flatten(1))


class Dropout(nn.Dropout):
    """Equivalent to `nn.Dropout`, with a mask that a CPU samples several times as fast."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training:
            return inputs
        return inputs * inputs.new_empty(inputs.shape).uniform_().ge_(self.p).div_(1 - self.p)


class LinearHead(Head):
    """A head that ends in one linear classifier."""

    def __init__(self, config: NetworkConfig, input_size: int, class_count: int):
        super().__init__()
        self.classifier = nn.Linear(input_size, class_count)
        self.dropout, self.prior = Dropout(config.dropout), BackgroundLogits(config, class_count)

    def classify_bags(self, bag_vectors: Tensor, batch: HeadInput) -> Tensor:
        """Return the logits [B, K] of `bag_vectors` [B, input_size]."""
        return self.classifier(self.dropout(bag_vectors)) + self.prior(batch)

    def classify_sentences(self, batch: HeadInput) -> Tensor:
        """Return the logits [N, K] that each row would have as a bag of one row."""
        logits = self.classifier(self.dropout(batch.sentences))
        return logits + batch.expand_to_rows(self.prior(batch))


def compute_sigmoid_scores(logits: Tensor) -> Tensor:
    """Map `logits` [B, K − 1] to scores [B, K], where NA scores 1 minus the best relation."""
    return torch.cat([-logits.amax(1, keepdim=True), logits], dim=1).sigmoid()


def compute_diagonal_scores(logits: Tensor) -> Tensor:
    """Map `logits` [K, B, K] to the probability [B, K] of each class k under attention k."""
    return logits.softmax(2).diagonal(dim1=0, dim2=2)
