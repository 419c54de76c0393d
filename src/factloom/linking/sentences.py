"""Sentence segmentation of a tokenized batch, and conversion of token ranges to spans."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from factloom.data.segmentation import MAX_SENTENCE_LENGTH, find_sentences, find_split_offsets
from factloom.io.corpus import Document
from factloom.text.tokens import Tokens
from factloom.utils.arrays import Array, compute_segment_ids, concatenate_ranges


@dataclass(frozen=True)
class SentenceLayout:
    """The positions of the sentences in a `Tokens` batch."""

    token_sentences: Array  # the sentence index of each token
    starts: Array  # of each sentence, as a character offset into `Tokens.text`
    ends: Array
    document_indices: Array  # the index of each sentence's text in the batch

    @classmethod
    def from_start_mask(cls, tokens: Tokens, is_sentence_start: Array) -> Self:
        """Split `tokens` at `is_sentence_start`, as returned by `mark_sentence_starts`."""
        offsets = np.flatnonzero(is_sentence_start)
        starts, ends = tokens.start[offsets[:-1]], tokens.end[offsets[1:] - 1]
        document_indices = np.searchsorted(tokens.text_starts, starts, "right") - 1
        return cls(np.cumsum(is_sentence_start[:-1]) - 1, starts, ends, document_indices)

    @classmethod
    def from_sentence_texts(cls, tokens: Tokens) -> Self:
        """Treat each text of `tokens` as one sentence."""
        starts, ends = tokens.text_starts[:-1], tokens.text_starts[1:] - 1
        token_sentences = compute_segment_ids(np.diff(tokens.offsets))
        return cls(token_sentences, starts, ends, np.arange(len(starts)))

    def build_spans(
        self, dtype: np.dtype, first_tokens: Array, starts: Array, ends: Array
    ) -> Array:
        """Return records of `dtype` with the `SPAN` fields set, and all other fields zero.

        `starts` and `ends` are character offsets into `Tokens.text`. In the result, they are
        relative to the sentence that contains the span's token in `first_tokens`.
        """
        spans, sentences = np.zeros(len(first_tokens), dtype), self.token_sentences[first_tokens]
        spans["document"], spans["sentence"] = self.document_indices[sentences], sentences
        origins = self.starts[sentences]
        spans["start"], spans["end"] = starts - origins, ends - origins
        return spans


def mark_sentence_starts(
    documents: list[Document], tokens: Tokens, language: str
) -> tuple[Array, Array, int]:
    """Return a mask of each sentence's first token, each token's `SentenceKind`, and a count.

    The mask has an additional last entry, which is true. The count is of forced splits, which
    divide a sentence that is longer than `MAX_SENTENCE_LENGTH`.
    """
    starts, kinds = [], bytearray()
    for document, offset in zip(documents, tokens.text_starts.tolist(), strict=False):
        for start, kind in find_sentences(document.text, language):
            starts.append(offset + start)
            kinds.append(kind)
    starts.append(len(tokens.text))
    too_long = np.flatnonzero(np.diff(starts) > MAX_SENTENCE_LENGTH + 1).tolist()
    forced_splits = [
        offset
        for i in too_long
        for offset in find_split_offsets(tokens.text, starts[i], starts[i + 1], MAX_SENTENCE_LENGTH)
    ]
    is_sentence_start = np.zeros(len(tokens) + 1, bool)
    is_sentence_start[np.searchsorted(tokens.start, starts + forced_splits)] = True
    token_counts = np.diff(np.searchsorted(tokens.start, starts))
    return (
        is_sentence_start,
        np.repeat(np.frombuffer(kinds, np.int8), token_counts),
        len(forced_splits),
    )


def clear_inner_starts(is_sentence_start: Array, first_tokens: Array, stop_tokens: Array) -> None:
    """Clear `is_sentence_start` inside these token ranges, so "Yahoo! Japan" is not split."""
    is_sentence_start[concatenate_ranges(first_tokens + 1, stop_tokens - first_tokens - 1)] = False
