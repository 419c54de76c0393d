"""A pretrained transformer that reads a sentence once for all the pairs in it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from factloom.config.schema import EncoderConfig
from factloom.execution.device import copy_to_device
from factloom.nn.encoders.base import ENCODERS, EncoderOutput
from factloom.nn.encoders.pretrained import PretrainedEncoder
from factloom.nn.pooling import segment_max
from factloom.nn.spec import NetworkSpec
from factloom.nn.tokenized_bags import MAX_DISTANCE, TokenBatch
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_offsets,
    compute_segment_ids,
    concatenate_ranges,
    factorize_values,
)
from factloom.utils.hashing import hash_segments


@ENCODERS.register("shared")
class SpanPairEncoder(PretrainedEncoder):
    """The transformer's input does not mark the mentions. For each row, a small layer on top pools
    the two mentions, and max-pools all tokens conditioned on their distances to the mentions."""

    is_shared = True

    def __init__(self, config: EncoderConfig, spec: NetworkSpec):
        super().__init__(config, spec)
        transformer, size = self.transformer, config.width
        # Fine-tuning the lowest third would mostly memorize names, and take a quarter more time.
        layers = next(
            module for module in transformer.modules() if isinstance(module, nn.ModuleList)
        )
        nn.ModuleList([transformer.embeddings, *layers[: len(layers) // 3]]).requires_grad_(False)
        hidden_size, self.output_size = transformer.config.hidden_size, size
        self.norm = nn.LayerNorm(hidden_size)
        self.head, self.tail, self.token = (nn.Linear(hidden_size, size) for _ in range(3))
        self.distance_embeddings = nn.Parameter(_initialize_distance_embeddings(size))
        self.pair = nn.Linear(3 * size, size)
        self.output = nn.Sequential(nn.Linear(4 * size, size), nn.LayerNorm(size))

    def forward(self, tokens: TokenBatch) -> EncoderOutput:
        states, state_indices = self._encode_unique_sentences(tokens)
        row_ids, device = tokens.token_row_ids, tokens.device
        row_state_indices = RaggedArray(compute_offsets(tokens.lengths), state_indices)

        def pool_mention(argument: int) -> Tensor:
            mentions = row_state_indices.filter_values(tokens.distances[:, argument] == 0)
            indices = copy_to_device(mentions.values, device)
            starts = copy_to_device(mentions.offsets[:-1], device)
            return F.embedding_bag(indices, states, starts, mode="mean")

        head, tail = self.head(pool_mention(0)), self.tail(pool_mention(1))
        pair = torch.cat([head, tail, head * tail], dim=1)
        features = self.token(states).index_select(0, copy_to_device(state_indices, device))
        features += self.pair(pair).index_select(0, row_ids)
        for argument, position_ids in enumerate(tokens.position_ids.T):
            features += self.distance_embeddings[argument].index_select(0, position_ids)
        context = segment_max(features, row_ids, len(tokens)).relu()
        return EncoderOutput(self.output(torch.cat([pair, context], dim=1)))

    def _encode_unique_sentences(self, tokens: TokenBatch) -> tuple[Tensor, Array]:
        """Return the states of the unique sentences, and the index [T] of each token's state."""
        first_rows, sentence_ids = factorize_values(hash_segments(tokens.ids, tokens.lengths))
        starts, sizes = compute_offsets(tokens.lengths)[first_rows], tokens.lengths[first_rows]
        ids = tokens.ids[concatenate_ranges(starts, sizes)]
        id_indices = concatenate_ranges(compute_offsets(sizes)[sentence_ids], tokens.lengths)

        # Each window has a start token and an end token around its part of `ids`.
        content_sizes = _split_sizes(sizes, self.window_size - 2)
        positions = np.arange(len(ids)) + 2 * compute_segment_ids(content_sizes) + 1
        input_ids = np.full(len(ids) + 2 * len(content_sizes), self.end_token_id)
        input_ids[compute_offsets(content_sizes + 2)[:-1]] = self.start_token_id
        input_ids[positions] = ids
        embeddings = self.words(copy_to_device(input_ids, tokens.device))
        return self.norm(self.encode_windows(embeddings, content_sizes + 2)), positions[id_indices]


def _split_sizes(sizes: Array, max_size: int) -> Array:
    """Return `sizes`, with each that exceeds `max_size` split into several."""
    part_counts = -(-sizes // max_size)
    part_starts = concatenate_ranges(np.zeros_like(part_counts), part_counts) * max_size
    return np.minimum(max_size, np.repeat(sizes, part_counts) - part_starts)


def _initialize_distance_embeddings(size: int) -> Tensor:
    """Return [2, distances, size]. Each unit mixes a distance's sign and a decay with distance."""
    distances = torch.arange(-MAX_DISTANCE, MAX_DISTANCE + 1.0)[:, None]
    sign_weights, decay_weights = torch.randn(2, 2, 1, size)
    scales = 2 ** (5 * torch.rand(2, 1, size))
    return (sign_weights * distances.sign() + decay_weights * (-distances.abs() / scales).exp()) / 2
