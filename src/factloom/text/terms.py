"""The normalization that texts and names share: a sequence of terms with their original offsets.

A term is a normalized word, number or symbol. "IL-6", "IL 6" and "IL6" have the same two terms.
Hyphens, periods, possessives and the comma before a legal form yield no term.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from factloom.data.affixes import LEGAL_FORMS
from factloom.text.morphology import fold_accents, load_morphology
from factloom.text.repair import RepairedText
from factloom.text.term_analysis import FOOTNOTE, NUMBER, TERM, analyze_words, hash_term
from factloom.text.tokens import DIGIT, UPPER, Tokens
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_offsets,
    find_all_matches,
    is_in_sorted,
)
from factloom.utils.hashing import hash_strings

NO_SUFFIX, PERIOD, POSSESSIVE = range(3)  # the omitted tokens that directly follow a term
SPACE, HYPHEN, SEPARATOR = range(3)  # what precedes a term; a SEPARATOR divides two names

HYPHEN_HASH, PERIOD_HASH, COMMA_HASH, APOSTROPHE_HASH, S_HASH = hash_strings(list("-.,'s"))
# A form of two letters is more often a region after a comma, as in "Calgary, AB".
LEGAL_FORM_HASHES = hash_strings([form.lower() for form in LEGAL_FORMS if len(form) > 2])


@dataclass(frozen=True)
class Terms:
    """Terms as columns. Offsets and token indices refer to the original `Tokens`."""

    offsets: Array  # the index of each text's first term, followed by the term count
    vocabulary: Array  # TERM records
    term_ids: Array  # each term's row in `vocabulary`
    spellings: Array  # this and the next two are fields of TERM
    letter_counts: Array
    flags: Array
    start: Array  # of the word that contains the term, less a footnote number
    end: Array
    first_tokens: Array
    stop_tokens: Array
    can_start: Array  # a name can start at this term, because it starts a word
    can_end: Array
    suffixes: Array  # NO_SUFFIX, PERIOD or POSSESSIVE
    suffix_ends: Array
    separators: Array  # SPACE, HYPHEN or SEPARATOR

    @classmethod
    def from_tokens(cls, original: Tokens, language: str, known_keys: Array) -> "Terms":
        """Normalize `original`. The sorted `known_keys` add to the dictionary in dehyphenation."""
        morphology = load_morphology(language)

        def is_known_word(word: str) -> bool:
            keys = np.frombuffer(analyze_words([word], language)[0], TERM)["key"][:1]
            return morphology.is_in_dictionary(word) or bool(is_in_sorted(known_keys, keys).any())

        repair = RepairedText.from_text(original.text, original.text_starts, is_known_word)
        tokens = original.apply_edits(repair.text, repair.original_ranges, repair.repaired_ranges)
        starts, ends = repair.restore_starts(tokens.start), repair.restore_ends(tokens.end)
        records = analyze_words(tokens.list_words(), language)
        table = np.frombuffer(b"".join(records), TERM)
        word_sizes = np.fromiter(map(len, records), np.int64, len(records)) // TERM.itemsize

        suffixes, is_omitted = _find_suffixes(tokens)
        rows = RaggedArray.gather_indices(
            compute_offsets(word_sizes), np.where(is_omitted, -1, tokens.word_ids)
        )
        indices = rows.row_ids
        spellings, letter_counts, flags = (
            np.ascontiguousarray(table[name]).take(rows.values)
            for name in ("spelling", "letter_count", "flags")
        )
        can_start = np.diff(indices, prepend=-1) > 0
        can_end = np.append(can_start[1:], True)[: len(indices)]
        start, end = starts[indices], ends[indices]
        footnoted = np.flatnonzero(flags & FOOTNOTE) - 1
        can_end[footnoted] = True
        end[footnoted] -= letter_counts[footnoted + 1]
        suffixes = suffixes[indices] * (np.diff(indices, append=len(tokens)) > 0)
        token_counts = np.repeat(  # per character: the tokens that start at or before it
            np.arange(len(original) + 1, dtype=np.int32),
            np.diff(original.start, prepend=0, append=len(original.text)),
        )
        return cls(
            offsets=np.searchsorted(start, original.text_starts),
            vocabulary=table,
            term_ids=rows.values,
            spellings=spellings,
            letter_counts=letter_counts * (flags & NUMBER == 0),
            flags=flags,
            start=start,
            end=end,
            first_tokens=token_counts[start] - 1,
            stop_tokens=token_counts[end - 1],
            can_start=can_start,
            can_end=can_end,
            suffixes=suffixes,
            suffix_ends=ends[indices + suffixes],  # a suffix's value is also its token count
            separators=_classify_separators(tokens, indices, suffixes),
        )

    def __len__(self) -> int:
        return len(self.term_ids)

    @property
    def keys(self) -> Array:
        return self.vocabulary["key"].take(self.term_ids)

    def has_flags(self, flags: int) -> Array:
        """Return a mask of the terms that have any of `flags`."""
        return self.flags & flags > 0

    def is_in(self, words: Iterable[str]) -> Array:
        """Return a mask of the terms that equal one of `words`, apart from case and accents."""
        hashes = np.array([hash_term(fold_accents(word.lower())) for word in words], np.uint64)
        spellings, rows = self._spelling_index
        is_listed = np.zeros(len(rows), bool)
        is_listed[rows[find_all_matches(spellings, hashes)[1]]] = True
        return is_listed.take(self.term_ids)

    @cached_property
    def _spelling_index(self) -> tuple[Array, Array]:
        """The sorted spelling hashes of `vocabulary`, and the row of each."""
        spellings = np.ascontiguousarray(self.vocabulary["spelling"])
        rows = np.argsort(spellings)
        return spellings[rows], rows


def _find_suffixes(tokens: Tokens) -> tuple[Array, Array]:
    """Return the suffix that follows each token, and a mask of the tokens that context omits."""
    shift, hashes = tokens.shift_mask, tokens.folded_hashes
    is_attached = np.append(False, tokens.start[1:] == tokens.end[:-1])[: len(tokens)]
    is_possessive = (hashes == APOSTROPHE_HASH) & shift((hashes == S_HASH) & is_attached, 1)
    is_possessive &= shift((tokens.kind >= DIGIT) | (hashes == PERIOD_HASH), -1)
    is_legal_comma = (hashes == COMMA_HASH) & shift(tokens.kind == UPPER, 1)
    commas = np.flatnonzero(is_legal_comma)
    is_legal_comma[commas] = np.isin(hashes[commas + 1], LEGAL_FORM_HASHES)
    suffixes = np.int8(PERIOD) * shift((hashes == PERIOD_HASH) & is_attached, 1)
    suffixes += np.int8(POSSESSIVE) * shift(is_possessive, 1)
    return suffixes, is_possessive | shift(is_possessive, -1) | is_legal_comma


def _classify_separators(tokens: Tokens, indices: Array, suffixes: Array) -> Array:
    """Return what precedes each term. `indices` holds the token of each term."""
    previous, current = indices[:-1], indices[1:]
    omitted_counts = current - previous - 1 - (suffixes[:-1] == PERIOD)
    rows = np.flatnonzero(omitted_counts > 0)
    previous, current = previous[rows], current[rows]
    omitted = tokens.folded_hashes[current - 1]
    is_hyphen = (omitted == HYPHEN_HASH) & (tokens.end[previous] + 1 == tokens.start[current])
    separators = np.full(len(indices), SPACE, np.int8)
    separators[:1] = SEPARATOR
    # An omitted comma precedes a legal form.
    separators[rows + 1] = np.select([is_hyphen, omitted == COMMA_HASH], [HYPHEN, SPACE], SEPARATOR)
    return separators
