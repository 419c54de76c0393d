"""Coreference of a surname with a full name earlier in the same document.

An example is "Curie" after "Marie Curie".
"""

import numpy as np

from factloom.data.spans import (
    SPAN,
    argsort_spans,
    build_mentions,
    compute_global_offsets,
    find_overlaps,
)
from factloom.linking import english
from factloom.linking.sentences import SentenceLayout
from factloom.text.tokens import UPPER, Tokens
from factloom.utils.arrays import Array, find_indices, lookup_values, mark_run_starts
from factloom.utils.hashing import mix_hashes

SHORT_FORM = np.dtype(
    [
        *SPAN,
        ("is_surname", "?"),  # it ends a full name; otherwise it may refer to one
        ("is_second_word", "?"),  # of its sentence, as in "When Curie left"
        ("first_word_hash", "u8"),  # the case-folded hash of the token at `name_start`
        ("hash", "u8"),
        ("folded_hash", "u8"),
        ("name_start", "i4"),  # the earliest offset at which a surname's full name can start
    ]
)


def find_short_forms(tokens: Tokens, is_sentence_start: Array, layout: SentenceLayout) -> Array:
    """Return `SHORT_FORM` records of the possible surnames and the later references to them."""
    is_surname, is_reference, name_starts = _assign_roles(tokens, is_sentence_start)
    indices = _drop_undefined_references(tokens, is_surname, is_reference)
    first_tokens = name_starts[indices]
    forms = layout.build_spans(SHORT_FORM, indices, tokens.start[indices], tokens.end[indices])
    forms["is_surname"] = is_surname[indices]
    forms["is_second_word"] = is_sentence_start[first_tokens] & (indices == first_tokens + 1)
    forms["first_word_hash"] = tokens.folded_hashes[first_tokens]
    forms["hash"] = tokens.exact_hashes[indices]
    forms["folded_hash"] = tokens.folded_hashes[indices]
    forms["name_start"] = tokens.start[first_tokens] - layout.starts[forms["sentence"]]
    return forms


def _assign_roles(tokens: Tokens, is_sentence_start: Array) -> tuple[Array, Array, Array]:
    """Return masks of surnames and references, and the start of each token's capitalized phrase."""
    hashes, shift = tokens.exact_hashes, tokens.shift_mask
    is_capitalized, is_long = tokens.kind == UPPER, tokens.end - tokens.start > 1
    is_initial_dot = (hashes == english.DOT) & shift(is_capitalized & ~is_long, -1)
    is_hyphen = (hashes == english.HYPHEN) & shift(is_capitalized, -1)
    is_in_name = is_capitalized | (shift(is_capitalized, 1) & (is_initial_dot | is_hyphen))
    continues_name = is_in_name & shift(is_in_name, -1) & ~is_sentence_start[:-1]
    name_starts = np.maximum.accumulate(np.where(continues_name, 0, np.arange(len(tokens))))
    # The abbreviation test excludes suffixes such as "II".
    ends_name = is_capitalized & is_long & ~shift(continues_name, 1) & ~tokens.is_abbreviation

    precedes_non_person = np.isin(tokens.folded_hashes, [*english.ARTICLES, *english.LOCATIVES])
    # "the King", "King of"
    is_common_noun = shift(precedes_non_person, -1) | shift(hashes == english.OF, 1)
    # "New York", "at Yale Bowl"
    is_non_person = shift(tokens.is_in(english.LOCATION_PREFIXES), -1)
    is_non_person |= shift(precedes_non_person, -2)
    is_surname = ends_name & continues_name & ~is_non_person
    return is_surname, ends_name & ~continues_name & ~is_common_noun, name_starts


def _drop_undefined_references(tokens: Tokens, is_surname: Array, is_reference: Array) -> Array:
    """Return the masked tokens, from their word's first use as a surname in a document on."""
    indices = np.flatnonzero(is_surname | is_reference)
    documents = np.searchsorted(tokens.offsets, indices, "right")
    _, groups = np.unique(mix_hashes(documents) + tokens.exact_hashes[indices], return_inverse=True)
    first_definitions = np.full(len(indices), len(tokens))
    np.minimum.at(first_definitions, groups, np.where(is_surname[indices], indices, len(tokens)))
    return indices[indices >= first_definitions[groups]]


def resolve_surnames(forms: Array, mentions: Array) -> Array:
    """Return a `MENTION` record for each of the short `forms` whose document defines one entity.

    `mentions` must be in reading order, and not empty.
    """
    entities = _find_defined_entities(forms, mentions)
    is_surname, is_linked = forms["is_surname"], entities >= 0
    # A full name that the graph lacks also defines its surname, and competes with linked names.
    is_definition = is_linked | (is_surname & ~forms["is_second_word"])
    is_reference = ~is_surname | (forms["is_second_word"] & ~is_linked)

    order = np.lexsort((forms["hash"], forms["document"]))
    forms, entities = forms.take(order), entities.take(order)
    is_definition, is_reference = is_definition.take(order), is_reference.take(order)
    groups = np.cumsum(mark_run_starts(forms["document"], forms["hash"])) - 1

    def has_occurred(mask: Array) -> Array:
        """Return the cumulative `or` of `mask` within each group."""
        return np.maximum.accumulate(np.where(mask, groups, -1)) == groups

    first_definitions = np.flatnonzero(is_definition)[mark_run_starts(groups[is_definition])]
    antecedents = lookup_values(groups[first_definitions], entities[first_definitions], groups, -1)
    is_ambiguous = has_occurred(is_definition & (entities != antecedents))
    is_resolved = is_reference & (antecedents >= 0) & has_occurred(is_definition) & ~is_ambiguous
    return build_mentions(forms[is_resolved], antecedents[is_resolved])


def merge_short_forms(forms: Array, mentions: Array, is_fixed: Array) -> Array:
    """Return `mentions` plus the mentions `forms`. `mentions` and the result are in reading order.

    A short form replaces a mention with the same span unless that mention `is_fixed`, like the
    company in "Robert Bosch founded Bosch". It is dropped if it overlaps any other mention.
    """
    overlaps = find_overlaps(forms, mentions)
    is_same_span = mentions["start"][overlaps] == forms["start"]
    is_same_span &= mentions["end"][overlaps] == forms["end"]
    is_added = (overlaps < 0) | (is_same_span & ~is_fixed[overlaps])
    retained = np.delete(mentions, overlaps[is_added & (overlaps >= 0)])
    merged = np.concatenate([retained, forms[is_added]])
    return merged.take(argsort_spans(merged))


def _find_defined_entities(forms: Array, mentions: Array) -> Array:
    """Return the entity of the full-name mention that ends with each of `forms`, or -1."""
    full_names = find_indices(
        compute_global_offsets(mentions, "end"), compute_global_offsets(forms, "end")
    )
    starts = mentions["start"][full_names]
    is_defined = (full_names >= 0) & forms["is_surname"]
    is_defined &= (starts >= forms["name_start"]) & (starts < forms["start"])
    return np.where(is_defined, mentions["entity"][full_names], -1)
