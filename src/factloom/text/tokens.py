"""Vectorized tokenization of a batch of texts in any script."""

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_offsets,
    concatenate_ranges,
    sort_unique,
)
from factloom.utils.hashing import hash_segments, to_code_points

# Character kinds. Adjacent characters whose kinds are DIGIT or greater form one token.
SPACE, SYMBOL, UNSPACED, DIGIT, CASELESS, LOWER, UPPER = range(7)
# These scripts have no spaces between words or, in Korean, between a word and its particles.
UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
MAX_ABBREVIATION_LENGTH = 6  # characters
ASCII_EQUIVALENTS = {"’": "'", "‘": "'", "“": '"', "”": '"', "‐": "-", "‑": "-"}

# Lookup tables indexed by code point, which `_cache_characters` fills on demand.
_KINDS = np.zeros(sys.maxunicode + 1, np.int8)
_NORMALIZED = np.zeros((2, len(_KINDS)), np.int32)  # the code point with its case, and folded
_IS_COMBINING_MARK, _IS_CACHED = np.zeros((2, len(_KINDS)), bool)


def _cache_characters(code_points: Array) -> None:
    for code_point in sort_unique(code_points[~_IS_CACHED.take(code_points)]).tolist():
        char = ASCII_EQUIVALENTS.get(chr(code_point), chr(code_point))
        _KINDS[code_point] = _classify_character(char)
        _NORMALIZED[:, code_point] = ord(char), ord(char.lower()[0])
        _IS_COMBINING_MARK[code_point] = unicodedata.category(char)[0] == "M"
        _IS_CACHED[code_point] = True  # set last, because other threads read the tables


def _classify_character(char: str) -> int:
    category = unicodedata.category(char)
    if char.isspace() or category in ("Cc", "Cf"):
        return SPACE
    if category[0] not in "LMN":
        return SYMBOL
    if unicodedata.name(char, "").startswith(UNSPACED_SCRIPTS):
        return UNSPACED
    if category[0] == "N":
        return DIGIT
    return {"Lu": UPPER, "Lt": UPPER, "Ll": LOWER}.get(category, CASELESS)


_cache_characters(np.arange(128))


def _compose_accents(words: RaggedArray) -> RaggedArray:
    """Return `words`, which are rows of code points, with combining marks composed by NFC."""
    rows = sort_unique(words.row_ids[_IS_COMBINING_MARK.take(words.values)])
    accented = words[rows]
    lines = np.insert(accented.values, accented.offsets[1:], ord("\n"))
    text = lines.tobytes().decode("utf-32-le")
    if unicodedata.is_normalized("NFC", text):
        return words
    code_points = to_code_points(unicodedata.normalize("NFC", text))
    _cache_characters(code_points)
    is_newline = code_points == ord("\n")
    composed = RaggedArray(np.append(0, np.flatnonzero(is_newline) + 1), code_points)
    order = np.arange(len(words))
    order[rows] = len(words) + np.arange(len(rows))
    return words.concatenate(composed.filter_values(~is_newline))[order]


def _factorize_rows(rows: RaggedArray) -> tuple[Array, RaggedArray]:
    """Return the index of each of the uint32 `rows` among the unique rows, and the unique rows."""
    buffers = [None, *map(pa.py_buffer, (rows.offsets * 4, rows.values))]
    encoded = pa.Array.from_buffers(pa.large_binary(), len(rows), buffers).dictionary_encode()
    _, offset_buffer, value_buffer = encoded.dictionary.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(encoded.dictionary) + 1) // 4
    unique = RaggedArray(offsets, np.frombuffer(value_buffer, np.uint32, offsets[-1]))
    return encoded.indices.to_numpy().astype(np.intp), unique


@dataclass(frozen=True)
class Tokens:
    """Tokens as columns. A token is a run of letters and digits, or one other visible character.

    Character offsets refer to `text`, which holds each input text followed by a newline. A word
    is a unique token string, and its properties are computed once for all its tokens.
    """

    text: str
    code_points: Array  # of `text`
    text_starts: Array  # the character offset of each input text, followed by the total length
    start: Array
    end: Array
    kind: Array  # of each token's first character
    word_ids: Array  # each token's row in `_words`
    _words: RaggedArray  # each word's code points, with accents composed

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> "Tokens":
        text = "\n".join(texts) + "\n"
        code_points = to_code_points(text)
        _cache_characters(code_points[code_points > 127])
        kinds = _KINDS.take(code_points)
        is_visible, is_alphanumeric = kinds != SPACE, kinds >= DIGIT
        continues = np.concatenate([[False], is_alphanumeric[1:] & is_alphanumeric[:-1], [False]])
        start = np.flatnonzero(is_visible & ~continues[:-1])
        end = np.flatnonzero(is_visible & ~continues[1:]) + 1
        text_starts = compute_offsets(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
        word_ids, words = _factorize_rows(
            RaggedArray(compute_offsets(end - start), code_points.compress(is_visible))
        )
        words = _compose_accents(words)
        return cls(text, code_points, text_starts, start, end, kinds[start], word_ids, words)

    def apply_edits(self, text: str, old_ranges: Array, new_ranges: Array) -> "Tokens":
        """Return the tokens of the edited `text` as one text, tokenizing only around the edits.

        The ranges are [2, edits]: the ascending starts and ends in `self.text` and in `text`. The
        result may list a word twice, or list a word that has no token.
        """
        # A gap is a run of the tokens that edits touch, with the whitespace around it.
        first = np.searchsorted(self.end, old_ranges[0])
        stop = np.searchsorted(self.start, old_ranges[1], "right")
        bounds = np.flatnonzero(np.append(first, len(self) + 1) > np.append(-1, stop))
        first, stop = first[bounds[:-1]], stop[bounds[1:] - 1]
        shifts = np.append(0, new_ranges[1] - old_ranges[1])[bounds]
        starts = np.append(0, self.end)[first] + shifts[:-1]
        ends = np.append(self.start, len(self.text))[stop] + shifts[1:]
        gaps = Tokens.from_texts([text[i:j] for i, j in zip(starts, ends, strict=True)])

        def interleave(retained: Array, inserted: Array) -> Array:
            return np.insert(inserted, np.arange(len(retained)), retained)

        run_starts = np.append(0, stop)
        sizes = interleave(np.append(first, len(self)) - run_starts, np.diff(gaps.offsets))
        order = concatenate_ranges(interleave(run_starts, len(self) + gaps.offsets[:-1]), sizes)
        shifts = np.repeat(interleave(shifts, starts - gaps.text_starts[:-1]), sizes)
        return Tokens(
            text,
            to_code_points(text),
            np.array([0, len(text)]),
            np.append(self.start, gaps.start).take(order) + shifts,
            np.append(self.end, gaps.end).take(order) + shifts,
            np.append(self.kind, gaps.kind).take(order),
            np.append(self.word_ids, gaps.word_ids + len(self._words)).take(order),
            self._words.concatenate(gaps._words),
        )

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def offsets(self) -> Array:
        """The index of each text's first token, followed by the token count."""
        return np.searchsorted(self.start, self.text_starts)

    @cached_property
    def word_token_indices(self) -> Array:
        """The index of one token of each word."""
        indices = np.zeros(len(self._words), np.intp)
        indices[self.word_ids] = np.arange(len(self))
        return indices

    @cached_property
    def exact_hashes(self) -> Array:
        """The case-sensitive hash of each token."""
        return self._hash_tokens(_NORMALIZED[0])

    @cached_property
    def folded_hashes(self) -> Array:
        """The hash of each token in lower case."""
        return self._hash_tokens(_NORMALIZED[1])

    def _hash_tokens(self, translation: Array) -> Array:
        return hash_segments(translation.take(self._words.values), self._words.sizes)[self.word_ids]

    @cached_property
    def is_abbreviation(self) -> Array:
        """Whether each token is short and has a capital after its first letter, like "mRNA"."""
        is_capital = np.not_equal(*_NORMALIZED.take(self._words.values, axis=1))
        capital_counts, offsets = compute_offsets(is_capital), self._words.offsets
        has_inner_capital = capital_counts[offsets[1:]] > capital_counts[offsets[:-1] + 1]
        return (has_inner_capital & (self._words.sizes <= MAX_ABBREVIATION_LENGTH))[self.word_ids]

    def get_match_hashes(self, ignore_case: bool) -> Array:
        """Return the token hashes by which names are matched.

        An abbreviation keeps its case even with `ignore_case`, so "AS" does not match "as".
        """
        if not ignore_case:
            return self.exact_hashes
        return np.where(self.is_abbreviation, self.exact_hashes, self.folded_hashes)

    def is_in(self, hashes: Array) -> Array:
        """Return a mask of the tokens whose case-sensitive hash is in `hashes`."""
        return np.isin(self.exact_hashes[self.word_token_indices], hashes)[self.word_ids]

    def slice_text(self, starts: Array, ends: Array) -> pa.Array:
        """Return `text[start:end]` for each pair of ascending character offsets."""
        non_ascii = np.flatnonzero(self.code_points > 127)
        extra_bytes = compute_offsets(
            np.searchsorted([0x80, 0x800, 0x10000], self.code_points[non_ascii], "right")
        )
        offsets = np.append(0, np.column_stack([starts, ends]))
        offsets += extra_bytes[np.searchsorted(non_ascii, offsets)]  # now UTF-8 byte offsets
        buffers = [None, *map(pa.py_buffer, (offsets, self.text.encode()))]
        slices = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
        return slices.take(np.arange(1, len(slices), 2))

    def shift_mask(self, mask: Array, step: int) -> Array:
        """Return `mask[i + step]` for each token i, or false where that is outside its text."""
        shifted = np.roll(mask, -step)
        boundary = self.offsets[:, None] + np.arange(min(0, -step), max(0, -step))
        shifted[boundary[(boundary >= 0) & (boundary < len(self))]] = False
        return shifted

    def list_words(self) -> list[str]:
        """Return the words that `word_ids` indexes, with accents composed and ASCII quotes."""
        code_points = _NORMALIZED[0].take(self._words.values)
        lines = np.insert(code_points, self._words.offsets[1:], ord("\n"))
        return lines.tobytes().decode("utf-32-le").split("\n")[:-1]

    def get_folded_word(self, token_index: int) -> str:
        """Return the lower-case word whose hash is `folded_hashes[token_index]`."""
        word_id = self.word_ids[token_index]
        start, end = self._words.offsets[word_id : word_id + 2]
        return "".join(map(chr, _NORMALIZED[1][self._words.values[start:end]]))
