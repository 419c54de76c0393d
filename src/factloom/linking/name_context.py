"""What the terms around a match indicate: whether its capitals matter, and where its name ends."""

from dataclasses import dataclass

import numpy as np

from factloom.data import affixes
from factloom.linking import english
from factloom.linking.match_costs import NO_CAPITALS, SENTENCE_CASE, TITLE_CASE, UPPER_CASE
from factloom.text.term_analysis import (
    ACRONYM,
    ALL_CAPITALS,
    CAPITALIZED,
    DICTIONARY_NAME,
    DICTIONARY_WORD,
    NUMBER,
)
from factloom.text.terms import HYPHEN, SEPARATOR, Terms
from factloom.text.tokens import UPPER, Tokens
from factloom.utils.arrays import Array, mark_run_starts

MIN_HEADLINE_WORDS = 3
MAX_MINOR_WORD_LENGTH = 4  # letters of a word that title case may leave in lower case


@dataclass(frozen=True)
class TermContext:
    """Each array has one entry for each term."""

    is_sentence_start: Array  # it is a sentence's first term with a letter or digit
    case_contexts: Array  # as defined in `match_costs`
    is_joined: Array  # only a space or a hyphen separates it from the sentence's previous term
    is_legal_form: Array

    @classmethod
    def from_terms(cls, tokens: Tokens, terms: Terms, is_start_token: Array) -> "TermContext":
        sentences = np.cumsum(is_start_token)[terms.first_tokens] - 1
        is_word, is_capitalized = terms.letter_counts > 0, terms.has_flags(CAPITALIZED)
        words = np.flatnonzero(is_word)
        is_start = np.zeros(len(terms), bool)
        # A bullet, a quotation mark or an item number may precede the first word.
        is_start[words[mark_run_starts(sentences[words])]] = True
        is_joined = (terms.separators != SEPARATOR) & ~mark_run_starts(sentences)
        is_joined[find_cell_starts(tokens, terms)] = False
        last_tokens = np.flatnonzero(is_start_token[1:])

        def count_terms(mask: Array) -> Array:
            """Count the terms in `mask` for each sentence."""
            return np.bincount(sentences.compress(mask), minlength=len(last_tokens))

        is_major = ~is_capitalized & (terms.letter_counts > MAX_MINOR_WORD_LENGTH)
        is_ordinary = terms.flags & (DICTIONARY_WORD | DICTIONARY_NAME) == DICTIONARY_WORD
        has_period = tokens.exact_hashes[last_tokens] == english.DOT
        is_headline = (count_terms(is_major) == 0) & ~has_period
        is_headline &= count_terms(is_capitalized) >= np.maximum(
            MIN_HEADLINE_WORDS, 2 * count_terms(is_word & ~is_capitalized) + 1
        )
        is_headline &= count_terms(is_capitalized & is_ordinary & ~is_start) > 0
        is_upper = terms.has_flags(ALL_CAPITALS)
        runs = np.cumsum(~(is_joined & (is_upper | ~is_word)))
        is_upper_word = is_upper & terms.can_start & (terms.letter_counts > 1)
        run_lengths = np.bincount(runs, is_upper_word & (terms.separators != HYPHEN))
        is_upper_run = is_upper & (run_lengths[runs] >= MIN_HEADLINE_WORDS)
        contexts = np.select(
            [is_upper_run, is_headline[sentences], is_start],
            [UPPER_CASE, TITLE_CASE, SENTENCE_CASE],
            NO_CAPITALS,
        )
        # "SpA" and "ASA" are legal forms, and "Spa" and "Asa" are not.
        is_legal_form = terms.is_in(affixes.LEGAL_FORMS) & terms.has_flags(ACRONYM)
        is_legal_form |= terms.is_in(filter(str.istitle, affixes.LEGAL_FORMS)) & is_capitalized
        is_legal_form |= terms.is_in(filter(str.islower, affixes.LEGAL_FORMS))
        return cls(is_start, contexts.astype(np.int8), is_joined, is_legal_form)


def find_cell_starts(tokens: Tokens, terms: Terms) -> Array:
    """Return the terms that follow a tab."""
    indices = np.searchsorted(terms.start, np.flatnonzero(tokens.code_points == ord("\t")))
    return indices[indices < len(terms)]


def mark_name_parts(terms: Terms, context: TermContext) -> Array:
    """Mark the terms whose capital indicates that they are part of a proper name.

    Titles, weekdays, legal forms and the ordinary words of a headline are capitalized regardless.
    """
    is_capitalized, is_number = terms.has_flags(CAPITALIZED), terms.has_flags(NUMBER)
    is_title = terms.is_in(affixes.TITLES) & np.roll(is_capitalized & context.is_joined, -1)
    is_dated = np.roll(terms.is_in(affixes.TEMPORAL_MODIFIERS) | is_number, 1)
    is_month = terms.is_in(affixes.MONTHS) & (is_dated | np.roll(is_number, -1))
    is_ordinary = terms.flags & (DICTIONARY_WORD | DICTIONARY_NAME) == DICTIONARY_WORD
    is_ordinary |= terms.has_flags(DICTIONARY_WORD) & (terms.letter_counts <= 3)
    is_neutral = is_title | is_month | terms.is_in(affixes.WEEKDAYS) | context.is_legal_form
    return is_capitalized & ~is_neutral & ~(is_ordinary & (context.case_contexts >= TITLE_CASE))


def is_inside_longer_name(
    terms: Terms, context: TermContext, is_name_part: Array, first: Array, stop: Array
) -> Array:
    """Return a mask of the term ranges inside a longer proper name, which the graph may lack.

    A range is inside one if a name part follows, as in "Atlanta Hawks", or precedes a one-word
    name, as in "Michael Jordan". Before a longer name, a capitalized word is usually a title, so
    "Google Founder Larry Page" keeps both names. A location prefix such as "West" is not a title.
    """
    is_capitalized, is_hyphenated = terms.has_flags(CAPITALIZED), terms.separators == HYPHEN
    # A hyphen between two matches, as in "BRCA1-BARD1", does not form a longer name.
    is_first, is_stop = np.zeros((2, len(terms) + 1), bool)
    is_first[first] = is_stop[stop[is_capitalized[first]]] = True
    is_joined = context.is_joined & ~(is_hyphenated & (is_first & is_stop)[:-1])
    word_starts = np.maximum.accumulate(np.where(terms.can_start, np.arange(len(terms)), 0))
    previous_words = np.roll(word_starts, 1)

    continues_name = np.append(is_name_part & is_joined, False)
    is_followed = continues_name[stop] & is_capitalized[word_starts[stop - 1]]
    is_headline_start = context.is_sentence_start & (context.case_contexts >= TITLE_CASE)
    is_certain = is_name_part & (~context.is_sentence_start | np.roll(is_hyphenated, -1))
    follows_capital = is_joined[first] & is_capitalized[first]
    is_preceded = (
        follows_capital & (is_certain | (is_headline_start & is_name_part))[previous_words[first]]
    )
    is_single_word = word_starts[stop - 1] == first

    phrase_ids = np.cumsum(~(is_capitalized[word_starts] & is_joined))
    final_name_starts = first[~is_followed & ~is_single_word]
    phrase_final_starts = np.full(len(terms) + 1, -1)
    np.maximum.at(phrase_final_starts, phrase_ids[final_name_starts], final_name_starts)
    precedes_title = phrase_final_starts[phrase_ids[stop - 1]] > stop
    prefixes = previous_words[first]
    has_location_prefix = follows_capital & is_capitalized[prefixes]
    has_location_prefix &= terms.is_in(affixes.LOCATION_PREFIXES)[prefixes]
    return (is_followed & ~precedes_title) | (is_preceded & is_single_word) | has_location_prefix


def is_joined_by_particle(tokens: Tokens, is_sentence_start: Array) -> Array:
    """Mark the capitalized tokens that a particle joins to another, as in "Havre de Grace"."""
    shift, hashes = tokens.shift_mask, tokens.exact_hashes
    is_capitalized, is_particle = tokens.kind == UPPER, tokens.is_in(english.PARTICLES)
    is_inner_capital = is_capitalized & ~is_sentence_start[:-1]
    starts_name = is_inner_capital | ((hashes == english.THE) & shift(is_inner_capital, 1))
    joins_next = shift(is_particle | (hashes == english.OF), 1) & shift(starts_name, 2)
    joins_previous = shift(is_particle, -1) & shift(is_capitalized, -2)
    return is_capitalized & (joins_next | joins_previous)
