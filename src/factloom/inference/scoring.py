"""One network applied to many bags, in bounded memory."""

from typing import NamedTuple

import numpy as np
import torch

from factloom.execution.device import use_deterministic_algorithms
from factloom.nn.batches import NetworkInputs
from factloom.nn.network import ROW_CHUNK_SIZE, Network
from factloom.nn.tokenized_bags import TokenizedBags
from factloom.utils.arrays import Array, split_by_cost

MAX_TABLE_CELLS = 1 << 22  # several heads build a table of classes × classes for each bag


class SupportOutput(NamedTuple):
    support: Array  # [rows, relations]
    vectors: Array  # [rows, encoder.output_size]


@torch.inference_mode()
def compute_support(
    network: Network, texts: TokenizedBags, bag_indices: Array, output: SupportOutput
) -> None:
    """Write the text-only probabilities and encodings of the rows of `bag_indices` to `output`."""
    network.eval()
    with use_deterministic_algorithms(network.device):
        for chunk in split_by_cost(texts.rows[bag_indices].sizes, ROW_CHUNK_SIZE):
            vectors = network.encode_rows(texts, bag_indices[chunk]).vectors
            rows = texts.rows[bag_indices[chunk]].values
            output.support[rows] = network.compute_support_logits(vectors).sigmoid().cpu().numpy()
            output.vectors[rows] = vectors.cpu().numpy()


@torch.inference_mode()
def compute_bag_scores(network: Network, inputs: NetworkInputs, bag_indices: Array) -> Array:
    """Return the scores [bag_indices, 1 + relations] of NA and of each relation."""
    network.eval()
    scores = np.empty((len(bag_indices), 1 + network.relation_count), np.float32)
    row_limit = min(ROW_CHUNK_SIZE, MAX_TABLE_CELLS // network.relation_count**2)
    with use_deterministic_algorithms(network.device):
        for chunk in split_by_cost(inputs.texts.rows[bag_indices].sizes, row_limit):
            vectors = network.encode_rows(inputs.texts, bag_indices[chunk]).vectors
            batch = network.build_head_input(vectors, inputs, bag_indices[chunk])
            scores[chunk] = network.head(batch).scores.cpu().numpy()
    return scores
