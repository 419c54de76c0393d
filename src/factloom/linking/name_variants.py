"""Coreference between the spellings of a name in one document.

A variant is the name in another case, its surname, its given name, its acronym, or the name
without its middle or first words.
"""

import numpy as np

from factloom.linking import english
from factloom.linking.batch_tokens import BatchTokens
from factloom.linking.classifier import combine_features
from factloom.linking.word_classes import ACRONYM, LETTER, NUMBER, PROPER
from factloom.text.tokens import LOWER, UPPER
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_offsets,
    concatenate_ranges,
    factorize_values,
    lookup_values,
    mark_run_starts,
)
from factloom.utils.hashing import hash_segments, mix_hashes


def find_antecedents(text: BatchTokens, classes: Array, mentions: Array, is_fixed: Array) -> Array:
    """Return the index of the mention that gives the full name of each of `mentions`.

    An unlinked mention has entity -1. A linked one is a variant only of an unlinked name, and a
    mention that `is_fixed` of none. A mention that is no variant is its own antecedent.
    """
    indices, documents = np.arange(len(mentions)), mentions["document"]
    first, stop = text.locate_spans(mentions)
    is_capitalized, is_linked = classes[first] > NUMBER, mentions["entity"] >= 0
    spellings = combine_features(documents, is_capitalized, text.hash_spans(mentions, True))
    first_indices, spelling_ids = factorize_values(spellings)

    owners, keys, reference_keys = _compute_variant_keys(text, classes, first, stop, is_linked)
    keys = combine_features(documents[owners], keys)
    # One entity's full names do not compete with each other.
    identities = np.where(is_linked, mentions["entity"], -1 - spelling_ids)
    antecedents, is_subject = np.full(len(mentions), -1), mark_run_starts(documents)
    for references in reference_keys:
        queries = combine_features(documents, references)
        matches = _match_keys(keys, owners, identities, is_subject, queries)
        antecedents = np.where(antecedents < 0, matches, antecedents)
        # A variant does not compete with its own full name for their surname.
        identities = np.where(antecedents >= 0, identities[antecedents], identities)
    is_variant = (antecedents >= 0) & (antecedents < indices) & ~is_fixed & is_capitalized
    # A link stays if it precedes the full name, or is beside it: "Robert Bosch founded Bosch".
    repeats, sentences = first_indices[spelling_ids], mentions["sentence"]
    is_overridden = ~is_linked[antecedents] & (sentences[antecedents] < sentences[repeats])
    is_variant &= ~is_linked | is_overridden
    antecedents = np.where(is_variant, antecedents, indices)
    definitions = _find_bracketed_acronyms(text, classes, first, stop)
    antecedents[definitions] = definitions - 1

    # Later mentions of a spelling follow its first mention, unless both have their own links.
    is_repeat = (antecedents == indices) & ~(is_linked & is_linked[repeats] & ~is_variant[repeats])
    antecedents[is_repeat] = repeats[is_repeat]
    while ((roots := antecedents[antecedents]) != antecedents).any():
        antecedents = roots
    return antecedents


def _compute_variant_keys(
    text: BatchTokens, classes: Array, first: Array, stop: Array, is_linked: Array
) -> tuple[Array, Array, list[Array]]:
    """Return (mention index, key) of the variants that full names define, and keys to look up.

    The last is a list of arrays with one key for each mention, in order of priority.
    """
    tokens, words = text.tokens, text.tokens.folded_hashes
    token_indices = RaggedArray(
        compute_offsets(stop - first), concatenate_ranges(first, stop - first)
    )
    capitals = token_indices.filter_values(tokens.kind[token_indices.values] == UPPER)
    sizes, last = capitals.sizes, stop - 1
    is_connector = (tokens.kind == LOWER) & ~tokens.is_in(english.PARTICLES)
    is_proper = np.isin(classes, [PROPER, LETTER]) & ~tokens.is_in(english.LOCATION_PREFIXES)
    # "Tom Baker" and "Sir Walter Scott", but not "Bank of Japan" or "Mount Kenya".
    is_personal = (sizes > 1) & (text.count_tokens(is_connector, first, stop) == 0)
    is_personal &= (text.count_tokens(is_proper, first, last) > 0) & (classes[last] >= PROPER)
    has_given_name = is_personal & is_proper[first] & is_proper[last]

    outer_words = combine_features(words[first], words[last])
    initials = hash_segments(tokens.code_points[tokens.start[capitals.values]], sizes)
    variants = [
        (is_personal, words[last]),
        (has_given_name, mix_hashes(words[first])),
        (is_personal & (sizes > 2), outer_words),
        (is_personal & (sizes > 2), combine_features(words[last - 1], words[last])),
        ((sizes > 1) & (classes[first] != LETTER), ~initials),
    ]
    owners = np.concatenate([np.flatnonzero(mask) for mask, _ in variants])
    keys = np.concatenate([values[mask] for mask, values in variants])
    is_single, is_acronym = first == last, (first == last) & (classes[first] == ACRONYM)
    is_dotted = (sizes > 1) & (text.count_tokens(classes == LETTER, first, stop) == sizes)  # "U.S."
    is_dotted &= text.count_tokens(words == english.DOT, first, stop) == stop - first - sizes
    references = [
        np.where(stop - first == 2, outer_words, 0),
        np.select([is_acronym, is_dotted], [~tokens.exact_hashes[first], ~initials], 0),
        np.where(is_single, words[first], 0),
        np.where(is_single & ~is_linked, mix_hashes(words[first]), 0),
    ]
    return owners, keys, references


def _match_keys(
    keys: Array, owners: Array, identities: Array, is_subject: Array, queries: Array
) -> Array:
    """Return the first of the `owners` of each key in `queries`, or -1 if it is ambiguous.

    A mention that `is_subject` keeps its keys, so a relative does not take a biography's surname.
    """
    order = np.argsort(owners, kind="stable")
    keys, owners = keys[order], owners[order]
    first_indices, key_ids = factorize_values(keys)
    first_owners = owners[first_indices]
    is_rival = (identities[owners] != identities[first_owners][key_ids]) & ~is_subject[
        first_owners
    ][key_ids]
    first_owners[key_ids[is_rival]] = -1
    return lookup_values(keys[first_indices], first_owners, queries, -1)


def _find_bracketed_acronyms(text: BatchTokens, classes: Array, first: Array, stop: Array) -> Array:
    """Return the indices of the mentions like "RDCO" in "Regional District (RDCO)"."""
    tokens, letters = text.tokens, text.tokens.code_points[text.tokens.start[first]]
    is_definition = (stop - first == 1) & (classes[first] == ACRONYM)
    is_definition &= text.get_neighbors(tokens.exact_hashes, first, -1) == english.OPENING_BRACKET
    follows_name = (first[1:] == stop[:-1] + 1) & (letters[1:] == letters[:-1])
    return 1 + np.flatnonzero(is_definition[1:] & follows_name & (stop - first > 1)[:-1])
