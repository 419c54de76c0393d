"""Pretrained transformers, over one sentence at a time or over a bag's passage."""

import numpy as np
import torch
from torch import Tensor, nn

from factloom.config.schema import EncoderConfig
from factloom.execution.device import copy_to_device
from factloom.nn.encoders.base import ENCODERS, EncoderOutput
from factloom.nn.encoders.pretrained import PretrainedEncoder
from factloom.nn.pooling import segment_max, segment_softmax, segment_sum
from factloom.nn.spec import NetworkSpec
from factloom.nn.tokenized_bags import TokenBatch
from factloom.utils.arrays import (
    Array,
    compute_offsets,
    compute_segment_ids,
    concatenate_ranges,
    mark_run_starts,
)

# A marker's token id is the bitwise complement of its row in `TransformerEncoder.markers`.
HEAD_START, TAIL_START, HEAD_END, TAIL_END = ~0, ~1, ~2, ~3


@ENCODERS.register("transformer")
class TransformerEncoder(PretrainedEncoder):
    """Encloses each mention in two markers. A row's vector is the states of its start markers."""

    def __init__(self, config: EncoderConfig, spec: NetworkSpec):
        super().__init__(config, spec)
        table = self.words.weight.detach()
        self.markers = nn.Parameter(table.mean(0) + table.std() * torch.randn(4, table.shape[1]))
        self.output_size = 2 * self.transformer.config.hidden_size

    def forward(self, tokens: TokenBatch) -> EncoderOutput:
        return EncoderOutput(self._encode_passages(tokens, np.arange(len(tokens)))[0])

    def _encode_passages(
        self, tokens: TokenBatch, passage_ids: Array
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Encode the rows with equal `passage_ids` together, in as many windows as they need.

        Return the row vectors, and each token's state and row id.
        """
        ids, lengths = self._insert_markers(tokens)
        order = np.arange(len(tokens))
        if self.training:
            order = np.lexsort((torch.rand(len(order)).numpy(), passage_ids))
        token_indices = concatenate_ranges(compute_offsets(lengths)[order], lengths[order])
        sizes = self._compute_window_sizes(lengths[order], passage_ids)
        starts, row_ids = compute_offsets(sizes)[:-1], compute_segment_ids(lengths)[token_indices]
        ids = np.insert(ids[token_indices], starts, self.start_token_id)
        row_ids = np.insert(row_ids, starts, row_ids[starts])

        device = self.markers.device
        input_ids = copy_to_device(ids, device)
        markers = self.markers.index_select(0, (~input_ids).clamp(min=0))
        words = self.words(input_ids.clamp(min=0))
        states = self.encode_windows(torch.where(input_ids[:, None] < 0, markers, words), sizes + 1)
        marker_positions = np.zeros((len(tokens), 2), int)
        for argument, marker_id in enumerate([HEAD_START, TAIL_START]):
            positions = np.flatnonzero(ids == marker_id)
            marker_positions[row_ids[positions], argument] = positions
        vectors = states[copy_to_device(marker_positions, device)].flatten(1)
        return vectors, states, copy_to_device(row_ids, device)

    def _insert_markers(self, tokens: TokenBatch) -> tuple[Array, Array]:
        """Return the ids with four markers and an end token for each row, and the rows' lengths."""
        row_ids, row_count = compute_segment_ids(tokens.lengths), len(tokens)
        row_starts = compute_offsets(tokens.lengths)[:-1]
        mention_starts, mention_ends = (
            [
                row_starts + np.bincount(row_ids[distances < bound], minlength=row_count)
                for distances in tokens.distances.T
            ]
            for bound in (0, 1)
        )
        # At equal positions, a mention ends before the other starts, and a row before the next.
        positions = np.column_stack([*mention_ends, *mention_starts, row_starts + tokens.lengths])
        special_ids = [HEAD_END, TAIL_END, HEAD_START, TAIL_START, self.end_token_id]
        ids = np.insert(tokens.ids, positions.ravel(), np.tile(special_ids, row_count))
        return ids, tokens.lengths + len(special_ids)

    def _compute_window_sizes(self, lengths: Array, passage_ids: Array) -> Array:
        """Return each window's size without its start token. Only an oversized row is split."""
        capacity, is_passage_start = self.window_size - 1, mark_run_starts(passage_ids)
        sizes: list[int] = []
        for length, is_start in zip(lengths.tolist(), is_passage_start.tolist(), strict=True):
            if is_start or sizes[-1] + length > capacity:
                sizes += [min(capacity, remaining) for remaining in range(length, 0, -capacity)]
            else:
                sizes[-1] += length
        return np.array(sizes)


@ENCODERS.register("passage")
class PassageEncoder(TransformerEncoder):
    """PARE (Rathore et al. 2022): a bag is one passage, and each relation attends to its tokens.

    A row's vector ends with two values per relation: the log-sum-exp of its tokens' attention
    scores, and their attended value. A softmax over rows then equals one over all tokens, for a
    bag of any size.
    """

    def __init__(self, config: EncoderConfig, spec: NetworkSpec):
        super().__init__(config, spec)
        relation_count = spec.class_count - 1
        self.queries = nn.Linear(self.output_size // 2, relation_count, bias=False)
        self.value = nn.Linear(self.output_size // 2, 1, bias=False)
        self.output_size += 2 * relation_count

    def forward(self, tokens: TokenBatch) -> EncoderOutput:
        vectors, states, row_ids = self._encode_passages(tokens, tokens.bag_indices)
        scores, row_count = self.queries(states), len(tokens)
        maxima = segment_max(scores.detach(), row_ids, row_count)
        log_sums = maxima + segment_sum((scores - maxima[row_ids]).exp(), row_ids, row_count).log()
        weights = segment_softmax(scores, row_ids, row_count)
        values = segment_sum(weights * self.value(states), row_ids, row_count)
        return EncoderOutput(torch.cat([vectors, log_sums, values], dim=1))
