"""The tokens of a `DocumentBatch`, and conversion between token ranges and spans."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.documents import DocumentBatch, SentenceKind
from factloom.data.spans import MENTION
from factloom.linking import english
from factloom.text.tokens import LOWER, SYMBOL, UPPER, Tokens
from factloom.utils.arrays import Array, compute_segment_ids, concatenate_ranges
from factloom.utils.hashing import hash_segments, hash_strings

[BOUNDARY] = hash_strings([" "])  # the hash of a position outside the sentence


def hash_token_ranges(token_hashes: Array, first: Array, stop: Array) -> Array:
    sizes = stop - first
    return hash_segments(token_hashes[concatenate_ranges(first, sizes)].view(np.int64), sizes)


@dataclass(frozen=True)
class BatchTokens:
    tokens: Tokens  # with one text for each sentence
    sentences: Array  # the sentence index of each token
    sentence_documents: Array  # the document index of each sentence
    sentence_kinds: Array

    @classmethod
    def from_batch(cls, batch: DocumentBatch) -> Self:
        tokens = Tokens.from_texts(batch.sentences["text"].to_pylist())
        sentences = compute_segment_ids(np.diff(tokens.offsets))
        columns = (batch.sentences[name].to_numpy() for name in ("document_index", "kind"))
        return cls(tokens, sentences, *columns)

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def is_initial(self) -> Array:
        """Whether each token is the first word or number of its sentence."""
        words = np.flatnonzero(self.tokens.kind != SYMBOL)
        is_initial = np.zeros(len(self), bool)
        is_initial[words[np.diff(self.sentences[words], prepend=-1) > 0]] = True
        return is_initial

    @cached_property
    def is_headline(self) -> Array:
        """Whether each sentence is a heading or in title case, so its capitals mark no names."""
        kinds, first, stop = self.tokens.kind, self.tokens.offsets[:-1], self.tokens.offsets[1:]
        capital_counts = self.count_tokens(kinds == UPPER, first, stop)
        is_title_case = capital_counts > 3 * self.count_tokens(kinds == LOWER, first, stop)
        is_title_case &= self.tokens.exact_hashes[stop - 1] != english.DOT
        is_title_case &= self.sentence_kinds == SentenceKind.PROSE
        return is_title_case | (self.sentence_kinds == SentenceKind.HEADING)

    def get_documents(self, indices: Array) -> Array:
        return self.sentence_documents[self.sentences[indices]]

    def get_neighbors(self, values: Array, indices: Array, step: int) -> Array:
        """Return `values[indices + step]`, or `BOUNDARY` where that is in another sentence."""
        neighbors = (indices + step).clip(0, len(self) - 1)
        is_inside = (self.sentences[neighbors] == self.sentences[indices]) & (
            neighbors == indices + step
        )
        return np.where(is_inside, values[neighbors], BOUNDARY)

    def locate_spans(self, spans: Array) -> tuple[Array, Array]:
        """Return the first token and the last token + 1 of each of `spans`."""
        origins = self.tokens.text_starts[spans["sentence"]]
        return (
            np.searchsorted(self.tokens.end, origins + spans["start"], "right"),
            np.searchsorted(self.tokens.start, origins + spans["end"]),
        )

    def index_spans(self, spans: Array) -> Array:
        """Return the index of the span in `spans` that covers each token, or -1."""
        first, stop = self.locate_spans(spans)
        indices = np.full(len(self), -1, np.int32)
        indices[concatenate_ranges(first, stop - first)] = compute_segment_ids(stop - first)
        return indices

    def build_mentions(self, first: Array, stop: Array) -> Array:
        """Return a `MENTION` record of entity -1 for each token range within a sentence."""
        mentions, sentences = np.zeros(len(first), MENTION), self.sentences[first]
        origins = self.tokens.text_starts[sentences]
        mentions["document"], mentions["sentence"] = self.sentence_documents[sentences], sentences
        mentions["start"] = self.tokens.start[first] - origins
        mentions["end"] = self.tokens.end[stop - 1] - origins
        mentions["entity"], mentions["confidence"] = -1, 1
        return mentions

    def get_texts(self, spans: Array) -> pa.Array:
        """Return the text of the sorted, disjoint `spans`, with runs of whitespace as one space."""
        origins = self.tokens.text_starts[spans["sentence"]]
        texts = self.tokens.slice_text(origins + spans["start"], origins + spans["end"])
        words = pc.utf8_split_whitespace(texts)
        return pc.binary_join(words, pa.scalar(" ", texts.type))

    def count_tokens(self, mask: Array, first: Array, stop: Array) -> Array:
        """Return the count of tokens in `mask` for each token range."""
        counts = np.zeros(len(self) + 1, np.int32)
        np.cumsum(mask, out=counts[1:])
        return counts[stop] - counts[first]

    def hash_spans(self, spans: Array, ignore_case: bool = False) -> Array:
        """Return a hash of the tokens of each of `spans`."""
        hashes = self.tokens.folded_hashes if ignore_case else self.tokens.exact_hashes
        return hash_token_ranges(hashes, *self.locate_spans(spans))

    def hash_suffixes(self, indices: Array, length: int) -> Array:
        """Return a code for the last `length` (at most 3) characters of each token in `indices`."""
        start, end = self.tokens.start[indices], self.tokens.end[indices]
        codes = np.zeros(len(indices), np.uint64)
        for distance in range(1, length + 1):
            codes = codes << 21 | self.tokens.code_points[np.maximum(start, end - distance)]
        return codes
