"""The name of a document's subject, whose boundaries its opening definition shows."""

import numpy as np

from factloom.linking import english
from factloom.linking.batch_tokens import BatchTokens, hash_token_ranges
from factloom.linking.name_boundaries import MAX_NAME_LENGTH
from factloom.linking.name_context import MAX_MINOR_WORD_LENGTH
from factloom.linking.word_classes import FUNCTION
from factloom.text.tokens import LOWER, SYMBOL, UPPER
from factloom.utils.arrays import Array, find_indices, mark_run_starts


def find_defined_names(text: BatchTokens, classes: Array, is_blocked: Array) -> Array:
    """Return `MENTION` records of the title-case phrases in openings like "X (1999) is a film"."""
    tokens, words = text.tokens, text.tokens.exact_hashes
    copulas = np.flatnonzero(tokens.is_in(english.COPULAS))
    copulas = copulas[mark_run_starts(text.sentences[copulas])]
    copulas = copulas[mark_run_starts(text.sentence_documents)[text.sentences[copulas]]]
    copulas = copulas[np.isin(text.get_neighbors(words, copulas, 1), english.ARTICLES)]
    first = tokens.offsets[text.sentences[copulas]]
    first = first + np.isin(tokens.folded_hashes[first], english.ARTICLES)
    brackets = np.append(np.flatnonzero(words == english.OPENING_BRACKET), len(text))
    has_brackets = words[copulas - 1] == english.CLOSING_BRACKET
    stop = np.where(
        has_brackets, brackets[np.searchsorted(brackets, first)].clip(max=copulas), copulas
    )

    is_lower, is_upper = tokens.kind == LOWER, tokens.kind == UPPER
    is_gap = is_lower & (tokens.end - tokens.start <= MAX_MINOR_WORD_LENGTH)
    is_gap |= tokens.is_in(english.TITLE_PUNCTUATION)
    is_excluded = (is_lower | (tokens.kind == SYMBOL)) & ~is_gap
    is_excluded |= is_blocked | tokens.is_in(english.TITLES) | (words == english.OR)
    is_name = is_upper[first] & is_upper[stop - 1] & (classes[first] != FUNCTION)
    is_name &= (stop - first <= MAX_NAME_LENGTH) & (text.count_tokens(is_gap, first, stop) > 0)
    is_name &= text.count_tokens(is_excluded, first, stop) == 0
    is_name &= text.count_tokens(is_upper, first, stop) >= text.count_tokens(is_lower, first, stop)
    return text.build_mentions(first[is_name], stop[is_name])


def find_repetitions(text: BatchTokens, names: Array, is_blocked: Array) -> Array:
    """Return disjoint `MENTION` records wherever a document repeats its one span in `names`."""
    words = text.tokens.exact_hashes
    name_first, name_stop = text.locate_spans(names)
    first = np.flatnonzero(np.isin(words, words[name_first]))
    rows = find_indices(names["document"], text.get_documents(first))
    first, rows = first[rows >= 0], rows[rows >= 0]
    sentence_stops = text.tokens.offsets[text.sentences[first] + 1]
    stop = np.minimum(first + (name_stop - name_first)[rows], sentence_stops)
    is_repeat = hash_token_ranges(words, first, stop) == text.hash_spans(names)[rows]
    is_repeat &= text.count_tokens(is_blocked, first, stop) == 0
    first, stop = first[is_repeat], stop[is_repeat]
    is_disjoint = first >= np.append(0, stop)[:-1]
    return text.build_mentions(first[is_disjoint], stop[is_disjoint])
