"""Text spans and mentions, with character offsets relative to their sentence."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from factloom.utils.arrays import Array, argsort_columns, mark_run_starts

SPAN = [("document", "i4"), ("sentence", "i4"), ("start", "i4"), ("end", "i4")]
MENTION = np.dtype([*SPAN, ("entity", "i4"), ("confidence", "f4")])  # that the link is right

Span = TypeVar("Span", bound=tuple[int, ...])  # start, end, then any fields of the caller's


def build_mentions(spans: Array, entities: Array, confidences: Array | float = 1) -> Array:
    mentions = np.zeros(len(spans), MENTION)
    for column, _ in SPAN:
        mentions[column] = spans[column]
    mentions["entity"], mentions["confidence"] = entities, confidences
    return mentions


def compute_global_offsets(spans: Array, field: str) -> Array:
    """Return the offset `field` of `spans` as an int64 that increases through the corpus."""
    return (spans["sentence"].astype(np.int64) << 32) + spans[field]


def argsort_spans(spans: Array) -> Array:
    return np.argsort(compute_global_offsets(spans, "start"), kind="stable")


def find_overlaps(spans: Array, mentions: Array) -> Array:
    """Return the index of the last of `mentions` that overlaps each of `spans`, or -1.

    `mentions` must be in reading order and must not overlap each other.
    """
    mention_starts = compute_global_offsets(mentions, "start")
    indices = np.searchsorted(mention_starts, compute_global_offsets(spans, "end")) - 1
    mention_ends = np.append(compute_global_offsets(mentions, "end"), -1)
    return np.where(mention_ends[indices] > compute_global_offsets(spans, "start"), indices, -1)


def find_nearest_spans(
    heads: Iterable[Span],
    tails: Sequence[Span],
    key: Callable[[tuple[int, Span, Span]], Any] | None = None,
) -> tuple[int, Span, Span]:
    """Return the minimum (gap, head, tail) over the non-empty `heads` and `tails`, by `key`.

    The gap is the number of characters between the two spans, and is negative if they overlap.
    """
    pairs = [
        (max(head[0], tail[0]) - min(head[1], tail[1]), head, tail)
        for head in heads
        for tail in tails
    ]
    return pairs[0] if len(pairs) == 1 else min(pairs, key=key)


def find_nearest_mention_pairs(mentions: Array, max_gap: int) -> tuple[Array, Array]:
    """Return the left and right mention indices of each sentence's unordered entity pairs.

    `mentions` are in reading order. Each pair gets its two closest mentions that do not overlap and
    whose indices differ by at most `max_gap`. Unlike `find_nearest_spans`, which serves the dataset
    readers one ordered pair at a time, this is vectorized and linear in the number of mentions.
    """
    sentence, entity, start, end = (
        np.ascontiguousarray(mentions[field]) for field in ("sentence", "entity", "start", "end")
    )
    lefts, rights = [], []
    left = np.arange(len(mentions))
    for gap in range(1, max_gap + 1):
        left = left[left + gap < len(mentions)]
        left = left[sentence[left] == sentence[left + gap]]
        disjoint = left[(entity[left] != entity[left + gap]) & (end[left] <= start[left + gap])]
        lefts.append(disjoint)
        rights.append(disjoint + gap)
    left, right = np.concatenate(lefts), np.concatenate(rights)
    low, high = np.minimum(entity[left], entity[right]), np.maximum(entity[left], entity[right])
    order = argsort_columns(sentence[left], low, high, start[right] - end[left])
    order = order[mark_run_starts(sentence[left][order], low[order], high[order])]
    return left[order], right[order]
