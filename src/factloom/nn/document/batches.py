"""Batches of windows: the pairs to score, and the tensors that the network reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from factloom.execution.device import copy_to_device
from factloom.kg.graph import Graph
from factloom.nn.document.windows import SHAPE_COUNT, Windows
from factloom.text.tokenizer import UNKNOWN_ID
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    argsort_columns,
    compute_offsets,
    compute_segment_positions,
    concatenate_ranges,
    mark_run_starts,
)

MAX_MENTION_PAIRS = 4  # the closest ones of an entity pair, so frequent entities cost no more
MAX_MENTION_DISTANCE = 96  # in mentions
TYPE_BUCKETS = 1 << 14
TOKEN_DISTANCE_EDGES = np.array([1, 2, 3, 4, 5, 7, 10, 14, 20, 30, 50, 80, 130])
MENTION_COUNT_EDGES = np.array([2, 3, 5, 9])
# The number of values of each categorical feature. All share one embedding table.
TOKEN_FEATURE_SIZES = np.array([SHAPE_COUNT, 3, 9, 3])
PAIR_FEATURE_SIZES = np.array([2 * (len(TOKEN_DISTANCE_EDGES) + 1), 9, 13, MAX_MENTION_PAIRS + 1])


@dataclass(frozen=True)
class Pairs:
    """The ordered pairs of some windows. Indices count through all the windows."""

    entities: Array  # [entity pairs, 2], sorted
    mentions: Array  # [mention pairs, 2], sorted by entity pair, closest first
    entity_pair_ids: Array  # [mention pairs]

    @classmethod
    def from_windows(cls, windows: Windows) -> Self:
        """A value is never a head. A name in a list is paired only with the list's heading."""
        mentions, entities = windows.mentions.values, get_mention_entities(windows)
        indices, window_ids = np.arange(len(mentions)), windows.mentions.row_ids
        starts = np.maximum(windows.mentions.offsets[window_ids], indices - MAX_MENTION_DISTANCE)
        left, right = (
            concatenate_ranges(starts, indices - starts),
            np.repeat(indices, indices - starts),
        )
        is_listed, sentences = mentions["is_listed"], mentions["sentence"]
        is_under_heading = mentions["list_heading"][right] == sentences[left]
        is_pair = ~is_listed[left] & (~is_listed[right] | is_under_heading)
        is_enumerated = mentions["is_enumerated"]
        is_pair &= ~(is_enumerated[left] & (sentences[left] == sentences[right]))
        is_pair &= entities[left] != entities[right]
        is_pair &= mentions["last"][left] < mentions["first"][right]
        left, right = left[is_pair], right[is_pair]

        heads, tails = np.append(left, right), np.append(right, left)
        gaps = np.tile(mentions["first"][right] - mentions["last"][left], 2)
        is_named = windows.entities.values["value_type"][entities[heads]] == 0
        heads, tails, gaps = heads[is_named], tails[is_named], gaps[is_named]
        is_cross_sentence = sentences[heads] != sentences[tails]
        order = argsort_columns(
            entities[heads], entities[tails], is_cross_sentence.astype(int), gaps
        )
        pairs = np.column_stack([heads[order], tails[order]])
        is_first = mark_run_starts(*entities[pairs].T)
        pair_ids = np.cumsum(is_first) - 1
        is_close = compute_segment_positions(pair_ids) < MAX_MENTION_PAIRS
        return cls(entities[pairs[is_first]], pairs[is_close], pair_ids[is_close])

    def select_pairs(self, mask: Array) -> Self:
        """Keep the entity pairs of `mask`."""
        is_kept = mask[self.entity_pair_ids]
        pair_ids = (np.cumsum(mask) - 1)[self.entity_pair_ids[is_kept]]
        return type(self)(self.entities[mask], self.mentions[is_kept], pair_ids)


class WindowBatch(NamedTuple):
    """B windows padded to L tokens, with M mentions of E entities. Token indices count B × L."""

    words: Tensor  # [B, L]
    token_features: Tensor  # [B × L, features]
    token_entities: Tensor  # [B, L]: 1 + the entity that a token mentions, or 0
    reversed_tokens: Tensor  # [B × L]: the order that reverses each window before its padding
    types: Tensor  # the type buckets of each entity, concatenated
    type_offsets: Tensor  # [E]
    mention_bounds: Tensor  # [M, 2]: first and last token
    mention_tokens: Tensor  # the tokens of each mention, concatenated
    mention_offsets: Tensor  # [M]
    mention_entities: Tensor  # [M]
    mention_pairs: Tensor  # see `Pairs`
    entity_pair_ids: Tensor
    pair_features: Tensor  # [mention pairs, features]
    grid_cells: Tensor  # [entity pairs]: indices into a grid [B, grid_size, grid_size]
    grid_size: int

    @classmethod
    def from_windows(
        cls,
        windows: Windows,
        pairs: Pairs,
        graph: Graph,
        device: torch.device,
        hides_types: Array | None = None,
    ) -> Self:
        """The mask `hides_types` [entities] removes the graph's types."""
        tokens, mentions, lengths = (
            windows.tokens.values,
            windows.mentions.values,
            windows.tokens.sizes,
        )
        count, length = len(windows), int(lengths.max())
        positions = np.arange(length)
        is_token = positions < lengths[:, None]
        bounds = np.column_stack([mentions["first"], mentions["last"]]).astype(np.int64)
        bounds += length * windows.mentions.row_ids[:, None]
        sizes, entities = bounds[:, 1] + 1 - bounds[:, 0], get_mention_entities(windows)
        mention_tokens = concatenate_ranges(bounds[:, 0], sizes)
        token_entities = np.zeros(count * length, np.int64)
        token_entities[mention_tokens] = 1 + np.repeat(entities, sizes)

        words = np.zeros((count, length), np.int64)
        words[is_token] = tokens["word"]
        features = np.zeros((count * length, len(TOKEN_FEATURE_SIZES)), np.int64)
        features[is_token.ravel(), 0] = tokens["shape"]
        features[mention_tokens, 1], features[bounds[:, 0], 1] = 2, 1
        features[:, 2] = np.append(0, _classify_entities(windows))[token_entities]
        features[is_token.ravel(), 3] = tokens["sentence"].clip(max=2)
        reversed_positions = np.where(is_token, lengths[:, None] - 1 - positions, positions)

        types = _find_types(windows, graph, hides_types)
        grid_size, pair_windows = (
            int(windows.entities.sizes.max()),
            windows.entities.row_ids[pairs.entities[:, 0]],
        )
        heads, tails = (pairs.entities - windows.entities.offsets[pair_windows, None]).T
        arrays = (
            words,
            features + compute_offsets(TOKEN_FEATURE_SIZES)[:-1],
            token_entities.reshape(count, length),
            (reversed_positions + length * np.arange(count)[:, None]).ravel(),
            types.values,
            types.offsets[:-1],
            bounds,
            mention_tokens,
            compute_offsets(sizes)[:-1],
            entities,
            pairs.mentions,
            pairs.entity_pair_ids,
            _describe_pairs(mentions, pairs),
            (pair_windows * grid_size + heads) * grid_size + tails,
        )
        tensors = [copy_to_device(array, device) for array in arrays]
        return cls._make([*tensors, grid_size])

    def hide_names(self, mask: Array) -> Self:
        """Replace the mentions of the entities of `mask` by unknown words."""
        is_hidden = copy_to_device(np.append(False, mask), self.words.device)[self.token_entities]
        return self._replace(words=self.words.masked_fill(is_hidden, UNKNOWN_ID))


def get_mention_entities(windows: Windows) -> Array:
    """Return each mention's entity, as an index through all the windows."""
    return windows.entities.offsets[windows.mentions.row_ids] + windows.mentions.values["entity"]


def generate_batches(lengths: Array, max_tokens: int) -> Iterator[Array]:
    """Yield the indices of `lengths` in batches of similar length and `max_tokens` at most."""
    order, start = np.argsort(-lengths, kind="stable"), 0
    while start < len(order):
        stop = start + max(1, max_tokens // lengths[order[start]])
        yield order[start:stop]
        start = stop


def _classify_entities(windows: Windows) -> Array:
    """Return 1 to 5 by an entity's mention count, 6 for the subject, and 7 and 8 for values.

    Whether the graph has the entity is no feature, since only those that it has carry labels.
    """
    entities = windows.entities.values
    mention_counts = np.bincount(get_mention_entities(windows), minlength=len(entities))
    classes = 1 + np.searchsorted(MENTION_COUNT_EDGES, mention_counts, "right")
    classes[entities["is_subject"]] = 6
    return np.where(entities["value_type"] > 0, 6 + entities["value_type"], classes)


def _find_types(windows: Windows, graph: Graph, is_hidden: Array | None) -> RaggedArray:
    """A type that its window mentions is left out: it would be the edge of one of its pairs."""
    nodes, window_ids = windows.entities.values["node"], windows.entities.row_ids
    types = graph.entity_types[nodes if is_hidden is None else np.where(is_hidden, -1, nodes)]
    mentioned = window_ids[nodes >= 0] << 32 | nodes[nodes >= 0]
    types = types.filter_values(~np.isin(window_ids[types.row_ids] << 32 | types.values, mentioned))
    buckets = graph.entity_hashes[types.values] % np.uint64(TYPE_BUCKETS)
    return RaggedArray(types.offsets, buckets.astype(np.int64))


def _describe_pairs(mentions: Array, pairs: Pairs) -> Array:
    """Return the distances of each mention pair, and its entities' count of shared sentences."""
    head_indices, tail_indices = pairs.mentions.T
    first, last, sentences = (mentions[name] for name in ("first", "last", "sentence"))
    gaps = np.maximum(
        first[tail_indices] - last[head_indices], first[head_indices] - last[tail_indices]
    )
    gap_buckets = np.searchsorted(TOKEN_DISTANCE_EDGES, gaps - 1, "right")
    sentence_distances = sentences[tail_indices] - sentences[head_indices]
    shared_counts = np.bincount(pairs.entity_pair_ids, sentence_distances == 0).astype(np.int64)
    columns = (
        2 * gap_buckets + (head_indices < tail_indices),
        4 + sentence_distances.clip(-4, 4),
        6 + (tail_indices - head_indices).clip(-6, 6),
        shared_counts[pairs.entity_pair_ids],
    )
    return np.column_stack(columns) + compute_offsets(PAIR_FEATURE_SIZES)[:-1]
