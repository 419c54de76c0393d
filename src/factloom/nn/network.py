"""A network: an encoder, optional node features, a head, and the support classifier."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from factloom.config.schema import Config, TrainingConfig
from factloom.execution.device import copy_to_device
from factloom.nn.architecture import Architecture
from factloom.nn.batches import NetworkInputs
from factloom.nn.encoders.base import EncoderOutput
from factloom.nn.heads.base import HeadInput, Targets
from factloom.nn.node_encoder import NodeEncoder
from factloom.nn.pooling import segment_max
from factloom.nn.spec import NetworkSpec, ParameterGroup
from factloom.nn.tokenized_bags import TokenizedBags
from factloom.utils.arrays import Array

ROW_CHUNK_SIZE = 1024


class Network(nn.Module):
    def __init__(self, config: Config, spec: NetworkSpec):
        super().__init__()
        self.architecture = architecture = Architecture.from_config(config)
        self.relation_count = spec.class_count - 1
        self.support_trains_encoder = config.training.support_trains_encoder
        self.name_dropout = config.training.name_dropout
        self.encoder = architecture.encoder_class.from_spec(config.encoder, spec)
        input_size, hidden_size = self.encoder.output_size, config.network.width
        self.nodes = None
        if architecture.has_nodes:
            hop_size = input_size if "text_paths" in architecture.features.kinds else None
            self.nodes = NodeEncoder(spec.type_count, hidden_size, hop_size)
        self.head = architecture.head_class.from_spec(config.network, spec, self.encoder)
        # This classifier is in none of the papers. It gives `support`.
        output = nn.Linear(2 * hidden_size, spec.class_count)
        output.bias.data[0] = math.log(6 * self.relation_count)  # most sentences state no fact
        hidden = nn.Linear(input_size, 2 * hidden_size)
        self.support_classifier = nn.Sequential(hidden, nn.ReLU(), output)

    @property
    def device(self) -> torch.device:
        return self.encoder.words.weight.device

    def get_parameter_groups(
        self, config: TrainingConfig, head_rate_factor: float = 1
    ) -> list[ParameterGroup]:
        """Return the groups in order of precedence: a parameter belongs to its first group."""
        head_groups = [
            *self.head.get_parameter_groups(config),
            ParameterGroup(list(self.head.parameters())),
        ]
        return [
            *self.encoder.get_parameter_groups(config),
            *(
                group._replace(rate_factor=group.rate_factor * head_rate_factor)
                for group in head_groups
            ),
            ParameterGroup(list(self.parameters())),
        ]

    def encode_rows(self, texts: TokenizedBags, bag_indices: Array) -> EncoderOutput:
        """Return the vectors [rows, output_size] of the rows of `bag_indices`."""
        rows = texts.rows[bag_indices]
        if texts.encodings:
            vectors = texts.encodings.lookup_vectors(texts.row_hashes[rows.values])
            return EncoderOutput(copy_to_device(vectors, self.device))
        row_bag_ids, mask_rate = rows.row_ids, self.name_dropout * self.training
        outputs = []
        for start in range(0, len(row_bag_ids), ROW_CHUNK_SIZE):
            chunk = slice(start, start + ROW_CHUNK_SIZE)
            tokens = texts.build_token_batch(
                rows.values[chunk], row_bag_ids[chunk], self.device, mask_rate
            )
            outputs.append(self.encoder(tokens))
        penalty = sum(output.penalty * len(output.vectors) / len(row_bag_ids) for output in outputs)
        empty = torch.empty(0, self.encoder.output_size, device=self.device)
        return EncoderOutput(torch.cat([empty, *(output.vectors for output in outputs)]), penalty)

    def build_head_input(
        self, row_vectors: Tensor, inputs: NetworkInputs, bag_indices: Array
    ) -> HeadInput:
        """Combine `row_vectors`, the result of `encode_rows`, with the features of the bags."""
        bags, nodes = inputs.build_bag_batch(bag_indices, self.device), None
        if self.nodes:
            assert inputs.hops and bags.dense
            hop_vectors = self.encode_rows(inputs.hops, inputs.get_hop_indices(bag_indices)).vectors
            nodes = self.nodes(bags.dense, hop_vectors)
        if "sentences" not in self.architecture.features.kinds:
            row_vectors = torch.zeros_like(row_vectors)
        return HeadInput(row_vectors, bags, self.encoder.embed_names(bags), nodes)

    def compute_support_logits(self, row_vectors: Tensor, is_finetuning: bool = False) -> Tensor:
        """Return logits [rows, relations] that depend on the text alone."""
        trains_encoder = self.support_trains_encoder or is_finetuning
        logits = self.support_classifier(row_vectors if trains_encoder else row_vectors.detach())
        return logits[:, 1:] - logits[:, :1]

    def compute_loss(self, inputs: NetworkInputs, bag_indices: Array, targets: Targets) -> Tensor:
        """Return the head's loss plus the support loss, which applies to each bag's best row."""
        row_vectors, penalty = self.encode_rows(inputs.texts, bag_indices)
        batch = self.build_head_input(row_vectors, inputs, bag_indices)
        logits = self.compute_support_logits(row_vectors)
        best_logits = segment_max(logits, batch.pairs.row_bag_ids, len(bag_indices))
        labels = targets.multi_hot if targets.support_labels is None else targets.support_labels
        support_loss = F.binary_cross_entropy_with_logits(best_logits, labels) * self.relation_count
        return self.head.compute_loss(batch, targets) + support_loss + penalty
