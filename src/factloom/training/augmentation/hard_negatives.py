"""Synthetic hard negatives: negations, random words and lists that contain a fact's two names.

Aligned text has too few such sentences, and distant supervision labels them as positives, so a
model would otherwise learn that the two names alone state the fact.
"""

import random
import re
import string
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from factloom.data.bags import Bags
from factloom.utils.arrays import RaggedArray

# The negation patterns are English. In other languages they match almost nothing.
AUXILIARY = re.compile(r"\b(is|was|are|were|(has|had|have)(?= (been|\w+ed)\b))\b")
NEGATED_VERBS = {"won": "did not win", "wrote": "did not write", "became": "did not become"} | {
    f"{verb}s": f"does not {verb}" for verb in ("lie", "live", "work", "play", "star", "border")
}
VERB = re.compile(rf"(?<!, )(?<!\ba )(?<!\bthe )\b([a-z]{{3,}}ed|{'|'.join(NEGATED_VERBS)})\b")
# The stem of a past tense that only appends "ed", with no letter dropped or doubled.
REGULAR_STEM = re.compile(r"\w+(ct|rk|rm|rn|rt|st|nd|sh|ch|er|ay|[ao]in)(?=ed$)")
NEGATION = re.compile(r"\b(not|never|no|nor|neither)\b|n['’]t\b")
SEPARATORS = (", ", ", ", "; ", " ", " and ", " or ", " - ", " / ", " | ", ". ", " • ")
MAX_NEGATION_GAP = 120  # characters between the mentions; beyond it, one verb seldom governs both
MIN_HARD_NEGATIVES = 200  # so a small dataset derives several from one sentence


class SentenceParts(NamedTuple):
    """A sentence split at the boundaries of its two mentions, `first` and `second`."""

    before: str
    first: str
    between: str
    second: str
    after: str


def build_hard_negatives(train: Bags, ratio: float, seed: int) -> Bags:
    """Return about `ratio` synthetic bags for each positive bag in `train`.

    Each has one sentence, and two placeholder entities that are in no graph.
    """
    count = max(MIN_HARD_NEGATIVES, ratio * np.count_nonzero(train.labels.sizes))
    bags = transform_sentences(train, TRANSFORMS, count, seed)
    # The hashes of these ids assign the folds, so changing the text changes a seed's results.
    ids = pa.array([f"\0decoy {index}" for index in range(2 * len(bags))], pa.large_string())
    return replace(bags, entities=pa.table({"id": ids, "name": ids}))


def transform_sentences(
    train: Bags, transforms: list[tuple[float, "Transform", bool]], total_count: float, seed: int
) -> Bags:
    """Return a bag for each of about `total_count` transformed sentences of positive bags."""
    rng = random.Random(seed)
    positive_bags = np.flatnonzero(train.labels.sizes)
    rows = train.rows[positive_bags]
    row_bags, row_offsets = positive_bags[rows.row_ids], np.sort(rows.values[:, 1:], axis=1)
    texts = train.sentences["text"].take(rows.values[:, 0]).to_pylist()
    sentences = [
        _split_sentence(text, *offsets)
        for text, offsets in zip(texts, row_offsets.tolist(), strict=True)
    ]
    # Each pair has the same weight within its relation, and rare relations are oversampled.
    relations = train.labels.values[train.labels.offsets[row_bags]]
    weights = np.bincount(train.labels.values)[relations] ** -0.5 / train.rows.sizes[row_bags]
    samples: list[tuple[int, SentenceParts, bool]] = []
    for fraction, transform, keeps_label in transforms:
        count = round(fraction * total_count)
        indices = rng.choices(range(len(sentences)), weights.tolist(), k=5 * count)
        attempts = ((index, transform(sentences[index], sentences, rng)) for index in indices)
        samples += [(index, parts, keeps_label) for index, parts in attempts if parts][:count]

    source_rows, generated, keeps_labels = zip(*samples, strict=True)
    spans = np.cumsum([list(map(len, parts[:4])) for parts in generated], axis=1)
    is_tail_first = rows.values[source_rows, 1] > rows.values[source_rows, 3]
    spans[is_tail_first] = spans[is_tail_first][:, [2, 3, 0, 1]]
    count, new_texts = len(samples), pa.array(map("".join, generated), pa.large_string())
    source_bags = row_bags[list(source_rows)]
    return Bags(
        pa.table({"text": new_texts, "document": pa.nulls(count, new_texts.type)}),
        train.entities.take(train.pairs[source_bags].ravel()),
        np.arange(2 * count).reshape(-1, 2),
        RaggedArray(np.arange(count + 1), np.column_stack([np.arange(count), spans])),
        train.labels[np.where(keeps_labels, source_bags, -1)],
        train.relations,
    )


def _split_sentence(
    text: str, first_start: int, first_end: int, second_start: int, second_end: int
) -> SentenceParts:
    return SentenceParts(
        text[:first_start],
        text[first_start:first_end],
        text[first_end:second_start],
        text[second_start:second_end],
        text[second_end:],
    )


def negate_text(text: str, rng: random.Random) -> str | None:
    """Negate the last auxiliary in `text`, or else its first verb.

    Return None if `text` has neither, or is already negated.
    """
    if NEGATION.search(text):
        return None
    if auxiliaries := [*AUXILIARY.finditer(text)]:
        end = auxiliaries[-1].end()
        return text[:end] + rng.choice([" not", " not", " not", " never", "n't"]) + text[end:]
    if verb := VERB.search(text):
        stem = REGULAR_STEM.match(verb[0])
        do_form = f"did not {stem[0]}" if stem else NEGATED_VERBS.get(verb[0])
        negated = do_form if do_form and rng.random() < 0.6 else f"never {verb[0]}"
        return text[: verb.start()] + negated + text[verb.end() :]
    return None


def _negate_fact(
    parts: SentenceParts, _: list[SentenceParts], rng: random.Random
) -> SentenceParts | None:
    if len(parts.between) > MAX_NEGATION_GAP or parts.first in parts.between + parts.after:
        return None
    between = None if parts.second in parts.between else negate_text(parts.between, rng)
    if between and rng.random() < 0.4:  # the claim without its context, as a user would type it
        return SentenceParts("", parts.first, between, parts.second, ".")
    return parts._replace(between=between) if between else None


def _negate_later_clause(
    parts: SentenceParts, _: list[SentenceParts], rng: random.Random
) -> SentenceParts | None:
    """Negate a clause after both mentions, so that the sentence still states the fact."""
    clause, conjunction, remainder = parts.after.partition(" and ")
    negated = negate_text(remainder, rng)
    return parts._replace(after=clause + conjunction + negated) if negated else None


def _randomize_context(
    parts: SentenceParts, sentences: list[SentenceParts], rng: random.Random
) -> SentenceParts:
    """Surround the mentions with random strings, or with random words from `sentences`."""
    uses_random_strings = rng.random() < 0.5

    def sample_word() -> str:
        if uses_random_strings:
            return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8)))
        return rng.choice("".join(rng.choice(sentences)).split())

    before, between, after = (
        [sample_word() for _ in range(rng.randint(min_count, 5))] for min_count in (0, 2, 0)
    )
    return SentenceParts(
        " ".join([*before, ""]),
        parts.first,
        " ".join(["", *between, ""]),
        parts.second,
        " ".join(["", *after]) + rng.choice(["", "."]),
    )


def _build_name_list(
    parts: SentenceParts, sentences: list[SentenceParts], rng: random.Random
) -> SentenceParts:
    """Put the mentions in a list, among random mentions from `sentences`."""
    separator = rng.choice(SEPARATORS)
    before, between, after = (
        [rng.choice(sentences)[rng.choice([1, 3])] for _ in range(rng.choice([0, 0, 1, 2]))]
        for _ in range(3)
    )
    title = rng.choice("".join(rng.choice(sentences)).split()) + ": "
    return SentenceParts(
        rng.choice(["", "", title]) + separator.join([*before, ""]),
        parts.first,
        separator.join(["", *between, ""]),
        parts.second,
        separator.join(["", *after]) + rng.choice(["", "."]),
    )


def _remove_context(
    parts: SentenceParts, _: list[SentenceParts], rng: random.Random
) -> SentenceParts | None:
    """Return the claim as `_negate_fact` would, with or without its context, but not negated."""
    if len(parts.between) > MAX_NEGATION_GAP or not negate_text(parts.between, rng):
        return None
    return parts._replace(before="", after=".") if rng.random() < 0.6 else parts


Transform = Callable[[SentenceParts, list[SentenceParts], random.Random], SentenceParts | None]
# Each transform's fraction of the output, and whether its result still states the fact.
TRANSFORMS: list[tuple[float, Transform, bool]] = [
    (0.45, _negate_fact, False),
    (0.1, _negate_later_clause, True),
    (0.2, _randomize_context, False),
    (0.25, _build_name_list, False),
]
# A model that sees which names are mentions needs positives that are marked like the negatives.
BALANCED_TRANSFORMS = [*TRANSFORMS, (1.0, _remove_context, True)]
