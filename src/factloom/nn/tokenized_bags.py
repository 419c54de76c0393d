"""Bags as token ids, and packed batches of their tokens."""

from bisect import bisect
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from factloom.config.schema import Config
from factloom.data.bags import Bags
from factloom.execution.device import copy_to_device
from factloom.nn.pruning import prune_trees
from factloom.text.tokenizer import TokenizedTexts, Tokenizer, compute_text_offsets
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_offsets,
    compute_segment_ids,
    concatenate_ranges,
    select_top_k_per_group,
    sort_unique,
)
from factloom.utils.hashing import mix_hashes

MAX_DISTANCE = 60  # tokens; larger distances to a mention are clipped


@dataclass(frozen=True)
class TokenBatch:
    """The T tokens of N rows, concatenated without padding.

    The arrays stay on the host, so that an encoder can branch on them without synchronizing.
    """

    ids: Array  # [T]
    distances: Array  # [T, 2]: signed, to the head and the tail; 0 inside the mention
    syntax: Array | None  # [T, 3]: part of speech, entity type, and the parent's index in T
    lengths: Array  # [N]
    bag_indices: Array  # [N], ascending
    device: torch.device

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def id_tensor(self) -> Tensor:
        return copy_to_device(self.ids, self.device).long()

    @cached_property
    def position_ids(self) -> Tensor:
        """`distances` + MAX_DISTANCE, as indices [T, 2] into a position embedding."""
        return copy_to_device(self.distances + MAX_DISTANCE, self.device)

    @cached_property
    def token_row_ids(self) -> Tensor:
        return copy_to_device(compute_segment_ids(self.lengths), self.device)


@dataclass(frozen=True)
class RowEncodings:
    """The vectors that a frozen encoder computed for rows, indexed by row hash."""

    row_hashes: Array  # sorted
    vector_indices: Array  # for each hash, an index into `vectors`
    vectors: Array = field(compare=False)  # determined by the encoder and the rows

    def lookup_vectors(self, row_hashes: Array) -> Array:
        return self.vectors[self.vector_indices[np.searchsorted(self.row_hashes, row_hashes)]]


@dataclass(frozen=True)
class TokenizedBags:
    """The rows of bags as tokens. Each sentence is tokenized once."""

    tokens: TokenizedTexts
    bounds: Array  # [rows, 2]: the start and end of each row's sentence in `tokens`
    spans: Array  # [rows, 2, 2]: the start and end of its head and its tail in `tokens`
    rows: RaggedArray  # each bag's row indices, sorted by content so that input order is irrelevant
    row_hashes: Array  # [rows]: equal for rows with the same tokens and spans
    config: Config
    encodings: RowEncodings | None = None

    @classmethod
    def from_bags(cls, bags: Bags, tokenizer: Tokenizer, config: Config) -> Self:
        texts, sentence_ids = bags.sentences["text"], bags.rows.values[:, 0]
        tokens, text_offsets = tokenizer.tokenize_texts(texts), compute_text_offsets(texts)
        token_offsets = np.searchsorted(tokens.start, text_offsets)
        bounds = token_offsets[np.column_stack([sentence_ids, sentence_ids + 1])]
        character_spans = bags.rows.values[:, 1:].reshape(-1, 2, 2)
        character_spans = character_spans + text_offsets[sentence_ids, None, None]
        starts = np.searchsorted(tokens.end, character_spans[..., 0], "right")
        starts = starts.clip(max=bounds[:, 1:] - 1)
        ends = np.searchsorted(tokens.start, character_spans[..., 1]).clip(min=starts + 1)
        spans = np.stack([starts, ends], axis=-1)

        row_hashes = _hash_sentences(tokens.ids, token_offsets)[sentence_ids]
        order = np.lexsort((*(starts - bounds[:, :1]).T, row_hashes, bags.rows.row_ids))
        for positions in (spans.reshape(-1, 4) - bounds[:, :1]).T:
            row_hashes = mix_hashes(row_hashes + positions.astype(np.uint64))
        return cls(tokens, bounds, spans, RaggedArray(bags.rows.offsets, order), row_hashes, config)

    def select_bags(self, bag_indices: Array) -> Self:
        """Return the bags `bag_indices`, with their rows renumbered as by `Bags.select_bags`."""
        selected = RaggedArray.gather_indices(self.rows.offsets, bag_indices)
        rows = selected.values
        new_rows = self.rows.values[rows] - rows + np.arange(len(rows))
        return replace(
            self,
            bounds=self.bounds[rows],
            spans=self.spans[rows],
            rows=RaggedArray(selected.offsets, new_rows),
            row_hashes=self.row_hashes[rows],
        )

    def attach_encodings(self, vectors: Array) -> Self:
        """Return a copy whose rows take `vectors` [rows, size] and are not encoded again."""
        rows = np.arange(len(vectors))
        return replace(self, row_hashes=rows, encodings=RowEncodings(rows, rows, vectors))

    def subsample_rows(self, bag_indices: Array, row_limit: int) -> Self:
        """Limit `bag_indices` to `row_limit` rows in total, by sampling from the largest bags."""
        sizes = self.rows.offsets[bag_indices + 1] - self.rows.offsets[bag_indices]
        if sizes.sum() <= row_limit:
            return self
        max_bag_size = bisect(
            range(1, row_limit + 1), row_limit, key=lambda size: sizes.clip(max=size).sum()
        )
        bag_indices = sort_unique(bag_indices)
        rows = self.rows[bag_indices]
        priorities = torch.rand(len(rows.values)).numpy()
        kept = np.sort(select_top_k_per_group(rows.row_ids, priorities, max_bag_size))
        sample = RaggedArray.from_row_ids(
            bag_indices[rows.row_ids[kept]], rows.values[kept], len(self.rows)
        )
        return replace(self, rows=sample)

    def build_token_batch(
        self, rows: Array, row_bag_ids: Array, device: torch.device, mask_rate: float = 0
    ) -> TokenBatch:
        """Return the tokens of `rows`. A mention becomes unknown with probability `mask_rate`."""
        if self.tokens.syntax is None:
            (token_indices, lengths), syntax = self._select_window_tokens(rows), None
        else:
            token_indices, lengths, syntax = self._select_tree_tokens(rows)
        token_row_ids, ids = compute_segment_ids(lengths), self.tokens.ids[token_indices]
        distances = self._compute_distances(token_indices, rows[token_row_ids])
        distances = distances.clip(-MAX_DISTANCE, MAX_DISTANCE)
        if self.config.words.mask_names:
            mask_rate = 1
        if mask_rate:
            is_masked = (torch.rand(len(rows), 2).numpy() < mask_rate)[token_row_ids]
            ids[(is_masked & (distances == 0)).any(1)] = self.tokens.unknown_id
        return TokenBatch(ids, distances, syntax, lengths, row_bag_ids, device)

    def get_name_tokens(self, bag_indices: Array) -> RaggedArray:
        """Return the token ids of each bag's head and then its tail, taken from its first row."""
        first_rows = self.rows.values[self.rows.offsets[bag_indices]]
        starts, ends = self.spans[first_rows].reshape(-1, 2).T
        ids = self.tokens.ids[concatenate_ranges(starts, ends - starts)]
        return RaggedArray(compute_offsets(ends - starts), ids.astype(int))

    def compute_windows(self, rows: Array) -> tuple[Array, Array]:
        """Return the starts and ends [rows, 2] of disjoint windows around the two mentions, in
        text order. A sentence of up to `words.whole` tokens is covered completely."""
        spans, bounds, config = self.spans[rows], self.bounds[rows], self.config.words
        radius = np.where(np.diff(bounds) <= config.whole, config.whole, config.reach)
        starts = np.sort(spans[..., 0], axis=1) - radius
        ends = np.sort(spans[..., 1], axis=1) + radius
        starts[:, 1] = np.maximum(starts[:, 1], ends[:, 0])
        return starts.clip(bounds[:, :1], bounds[:, 1:]), ends.clip(bounds[:, :1], bounds[:, 1:])

    def _compute_distances(self, token_indices: Array, token_rows: Array) -> Array:
        spans, indices = self.spans.take(token_rows, axis=0), token_indices[:, None]
        return indices - indices.clip(spans[..., 0], spans[..., 1] - 1)

    def _select_window_tokens(self, rows: Array) -> tuple[Array, Array]:
        """Return the indices of the tokens in the windows of `rows`, and each row's token count."""
        starts, ends = self.compute_windows(rows)
        sizes = ends - starts
        return concatenate_ranges(starts.ravel(), sizes.ravel()), sizes.sum(1)

    def _select_tree_tokens(self, rows: Array) -> tuple[Array, Array, Array]:
        """Return the token indices, token counts and syntax of the pruned trees of `rows`."""
        assert self.tokens.syntax is not None
        starts, ends = self.bounds[rows].T
        token_indices = concatenate_ranges(starts, ends - starts)
        tree_ids, syntax = compute_segment_ids(ends - starts), self.tokens.syntax[token_indices]
        is_mention = abs(self._compute_distances(token_indices, rows[tree_ids])).min(1) == 0
        parents = np.arange(len(token_indices)) + syntax[:, 2]
        is_kept, parents = prune_trees(parents, is_mention, tree_ids, self.config.encoder.prune)
        lengths = np.bincount(tree_ids[is_kept], minlength=len(rows))
        return token_indices[is_kept], lengths, np.column_stack([syntax[is_kept, :2], parents])


def _hash_sentences(token_ids: Array, token_offsets: Array) -> Array:
    """Return for each sentence the sum of the hashes of its (position, token id) pairs."""
    positions = concatenate_ranges(np.zeros_like(token_offsets[1:]), np.diff(token_offsets))
    prefix_sums = np.append(np.uint64(0), mix_hashes(positions << 32 | token_ids).cumsum())
    return np.diff(prefix_sums[token_offsets])
