"""The cost of each difference between a match and a candidate's spelling, in log-odds."""

import numpy as np

from factloom.linking.alias_table import AliasTable
from factloom.linking.alias_variants import ABBREVIATED, INVERTED, WITHOUT_INITIAL
from factloom.linking.surface_forms import SURFACE_FORM
from factloom.text.morphology import load_morphology
from factloom.text.terms import NO_SUFFIX, PERIOD
from factloom.utils.arrays import Array, RaggedArray, factorize_values

# The capitals of a match that its position explains: none, the first, every initial, or all.
NO_CAPITALS, SENTENCE_CASE, TITLE_CASE, UPPER_CASE = range(4)

PUNCTUATION_COST = 0.4  # also accents and Greek letters
INFLECTION_COST = 0.4  # in addition
CASE_COST = 0.6
INVERSION_COST = 0.4
VARIANT_COST = 0.8  # of the other variants
SYMBOL_COST = 1.0  # a guessed spelling is short, like "AP" for "A.P."
ORDINARY_WORD_COST = 3.0  # a guessed spelling equals a dictionary word, like "It" for "It (novel)"
MAX_SYMBOL_LENGTH = 3  # letters; such a word often equals an unrelated symbol or acronym
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
MIN_DISTINCTIVE_LETTERS = 8  # a shorter dictionary word, like "nice", does not match "Nice"


def compute_match_costs(matches: Array, aliases: AliasTable) -> tuple[RaggedArray, Array]:
    """Return the candidates that each of the `MATCH` records can denote, and their costs."""
    # Most matches repeat another, so each distinct one is evaluated once.
    hashes = matches["name_id"].astype(np.uint64)
    form_words = matches["form"].view((np.uint64, SURFACE_FORM.itemsize // 8))
    context_columns = [matches[x] for x in ("case_context", "skips_initial", "crosses_sentences")]
    for column in (*form_words.T, *context_columns):
        hashes *= HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
        hashes += column.astype(np.uint64, copy=False)
    first_indices, inverse = factorize_values(hashes)
    candidates, costs = _evaluate_candidates(matches.take(first_indices), aliases)
    rows = RaggedArray.gather_indices(candidates.offsets, inverse)
    return RaggedArray(rows.offsets, candidates.values[rows.values]), costs[rows.values]


def _evaluate_candidates(matches: Array, aliases: AliasTable) -> tuple[RaggedArray, Array]:
    candidates = aliases.get_candidates(matches["name_id"])
    pairs, indices = matches.take(candidates.row_ids), candidates.values
    text, name = pairs["form"], aliases.surface_forms.take(indices)
    flags, is_common_noun = aliases.variant_flags[indices], aliases.is_lower_case[indices]
    is_respelled = text["token_hash"] != name["token_hash"]
    is_inflected = text["spelling_hash"] != name["spelling_hash"]
    is_word = name["term_count"] == 1

    # "U.K." matches "UK", but "A 4" does not match "A4", nor "A language" match "A. language".
    requires_same_tokens = np.where(
        is_word, (name["letter_count"] <= 2) & ~text["is_upper_case"], name["letter_count"] <= 1
    )
    requires_same_tokens |= (flags & ABBREVIATED > 0) | (text["suffix"] == PERIOD)
    requires_same_tokens |= pairs["crosses_sentences"]
    lacks_period = (name["suffix"] == PERIOD) & (text["suffix"] == NO_SUFFIX) & ~is_word
    is_feasible = (text["suffix"] == name["suffix"]) | lacks_period
    is_feasible &= ~(is_respelled & requires_same_tokens)
    is_feasible &= np.where(
        pairs["skips_initial"],
        flags & WITHOUT_INITIAL == 0,  # otherwise the two initials differ
        ~is_inflected | is_common_noun | _can_inflect(text, name, aliases.language),
    )

    costs = _compute_case_costs(text, name, pairs["case_context"], aliases)
    costs += PUNCTUATION_COST * is_respelled + INFLECTION_COST * is_inflected
    costs += np.where(flags == INVERTED, INVERSION_COST, VARIANT_COST * (flags > 0))
    is_ordinary = text["is_dictionary_word"] & ~text["is_dictionary_name"]
    is_guess = ((flags > 0) | is_respelled) & is_word & ~is_common_noun
    costs += SYMBOL_COST * (is_guess & (text["letter_count"] <= MAX_SYMBOL_LENGTH))
    costs += ORDINARY_WORD_COST * (is_guess & is_ordinary & (pairs["case_context"] > NO_CAPITALS))
    is_feasible &= np.isfinite(costs)
    return candidates.filter_values(is_feasible), costs[is_feasible].astype(np.float32)


def _can_inflect(text: Array, name: Array, language: str) -> Array:
    """Return a mask of the `text` forms that can be an inflection of the proper `name`."""
    if load_morphology(language).inflects_names:  # "Bayer" is no form of "Bayern"
        return text["letter_count"] >= name["letter_count"] - (name["term_count"] - 1)
    # "Academy Awards" is a plural, and "John Williams" is not.
    is_phrase = (name["term_count"] > 1) & (name["letter_count"] >= MIN_DISTINCTIVE_LETTERS)
    is_ordinary = text["is_dictionary_word"] & ~text["is_dictionary_name"]
    is_longer = text["letter_count"] >= name["letter_count"]
    return is_phrase & is_ordinary & is_longer & name["is_dictionary_word"]


def _compute_case_costs(text: Array, name: Array, contexts: Array, aliases: AliasTable) -> Array:
    """Return the cost of each `text` form's letter case: 0, `CASE_COST` or infinity."""
    is_phrase, has_letters = name["term_count"] > 1, text["letter_count"] > 2
    is_caseless_graph = aliases.has_common_noun_names or aliases.has_upper_case_names
    is_caseless_name = name["is_upper_case"] & aliases.has_upper_case_names
    surplus = text["capital_count"] - name["capital_count"]

    # "Renal Failure" matches "renal failure" only in a terminology or a headline.
    is_explained = (contexts > NO_CAPITALS) & ~name["starts_with_capital"]
    adds_capitals = (surplus > is_explained) & (contexts < TITLE_CASE)
    can_add_capitals = (name["capital_count"] > 0) | aliases.has_common_noun_names

    # "amlodipine" matches "Amlodipine" only in a graph whose capitals do not mark proper names.
    drops_capitals = (surplus < 0) | (name["starts_with_capital"] & ~text["starts_with_capital"])
    is_distinctive = (text["letter_count"] >= MIN_DISTINCTIVE_LETTERS) | ~text["is_dictionary_word"]
    can_drop_capitals = (is_phrase | is_distinctive | aliases.ignores_case) & has_letters
    can_drop_capitals &= is_caseless_graph
    can_drop_capitals |= name["is_upper_case"] & (text["capital_count"] > 1)  # "Bank of Ireland"

    # "AS" does not match "as", but "L-DOPA" matches "L-dopa".
    acronym_surplus = text["acronym_count"] - name["acronym_count"]
    changes_acronym = (acronym_surplus < 0) | ((acronym_surplus > 0) & (contexts != UPPER_CASE))
    is_ordinary = text["is_dictionary_word"] & ~text["is_dictionary_name"]
    can_change_acronym = np.where(
        is_phrase,
        is_caseless_graph | name["is_upper_case"] | text["is_upper_case"],
        is_caseless_name & has_letters & ~(is_ordinary & (contexts > NO_CAPITALS)),
    )

    is_infeasible = (adds_capitals & ~can_add_capitals) | (drops_capitals & ~can_drop_capitals)
    is_infeasible |= changes_acronym & ~can_change_acronym
    differs = adds_capitals | drops_capitals | (text["is_upper_case"] != name["is_upper_case"])
    differs = (differs & (not aliases.ignores_case)) | changes_acronym
    return np.where(is_infeasible, np.inf, CASE_COST * (differs & ~is_caseless_name))
