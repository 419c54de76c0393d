"""Surface forms: the details of spelling that normalization removes from a name or a match."""

import numpy as np

from factloom.text.term_analysis import (
    ACRONYM,
    ALL_CAPITALS,
    CAPITALIZED,
    DICTIONARY_NAME,
    DICTIONARY_WORD,
)
from factloom.text.terms import Terms
from factloom.text.tokens import Tokens
from factloom.utils.arrays import Array, compute_offsets, concatenate_ranges

SURFACE_FORM = np.dtype(
    [
        ("token_hash", "u8"),  # of the case-folded tokens, with their accents and punctuation
        ("spelling_hash", "u8"),  # of the terms, with their inflection
        ("term_count", "i2"),
        ("letter_count", "i2"),
        ("capital_count", "i2"),  # of the terms that start with a capital
        ("acronym_count", "i2"),
        ("starts_with_capital", "?"),
        ("is_upper_case", "?"),
        ("is_dictionary_word", "?"),  # its last term is
        ("is_dictionary_name", "?"),
        ("suffix", "i4"),  # the period or possessive that it includes after its last term
    ]
)


def describe_surface_forms(
    tokens: Tokens, terms: Terms, first: Array, stop: Array, suffixes: Array
) -> Array:
    """Return the `SURFACE_FORM` record of each non-empty term range from `first` to `stop`."""
    forms, last = np.zeros(len(first), SURFACE_FORM), stop - 1
    indices, offsets = concatenate_ranges(first, stop - first), compute_offsets(stop - first)[:-1]
    flags, letter_counts = terms.flags[indices], terms.letter_counts[indices]
    has_lower_case = (letter_counts > 0) & (flags & ALL_CAPITALS == 0)
    forms["token_hash"] = sum_ranges(
        tokens.folded_hashes, terms.first_tokens[first], terms.stop_tokens[last]
    )
    forms["spelling_hash"] = np.add.reduceat(terms.spellings[indices], offsets)
    forms["term_count"] = stop - first
    forms["letter_count"] = np.add.reduceat(letter_counts, offsets, dtype=int)
    forms["capital_count"] = np.add.reduceat(flags & CAPITALIZED > 0, offsets, dtype=int)
    forms["acronym_count"] = np.add.reduceat(flags & ACRONYM > 0, offsets, dtype=int)
    forms["starts_with_capital"] = terms.has_flags(CAPITALIZED)[first]
    forms["is_upper_case"] = ~np.logical_or.reduceat(has_lower_case, offsets)
    forms["is_dictionary_word"] = terms.has_flags(DICTIONARY_WORD)[last]
    forms["is_dictionary_name"] = terms.has_flags(DICTIONARY_NAME)[last]
    forms["suffix"] = suffixes
    return forms


def sum_ranges(values: Array, first: Array, stop: Array) -> Array:
    """Return each `values[first:stop].sum()`, modulo 2⁶⁴."""
    offsets = compute_offsets(stop - first)
    cumulative = np.zeros(offsets[-1] + 1, np.uint64)
    np.cumsum(values[concatenate_ranges(first, stop - first)], dtype=np.uint64, out=cumulative[1:])
    return np.diff(cumulative[offsets])
