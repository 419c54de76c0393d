"""Detection of the alias table's names in a tokenized batch."""

from dataclasses import dataclass

import numpy as np

from factloom.data.documents import SentenceKind
from factloom.data.spans import SPAN
from factloom.linking.alias_table import AliasTable
from factloom.linking.match_costs import NO_CAPITALS, SENTENCE_CASE, compute_match_costs
from factloom.linking.name_context import (
    TermContext,
    find_cell_starts,
    is_inside_longer_name,
    is_joined_by_particle,
    mark_name_parts,
)
from factloom.linking.sentences import SentenceLayout
from factloom.linking.surface_forms import SURFACE_FORM, describe_surface_forms, sum_ranges
from factloom.text.term_analysis import ACRONYM, CAPITALIZED, MAX_ACRONYM_LENGTH, NUMBER
from factloom.text.terms import NO_SUFFIX, PERIOD, POSSESSIVE, Terms
from factloom.text.tokens import Tokens
from factloom.utils.arrays import Array, argsort_columns

MAX_GIVEN_NAMES = 2  # before a middle initial

MATCH = np.dtype(
    [
        *SPAN,
        ("form", SURFACE_FORM),
        # If the match is one word whose position may explain its capital, or follows a sentence's
        # first word, this is the case-folded hash of that word. Otherwise it is 0.
        ("uncertain_word_hash", "u8"),
        ("name_id", "i4"),
        ("case_context", "i1"),  # as defined in `match_costs`
        ("skips_initial", "?"),  # it has a middle initial that the name lacks
        ("crosses_sentences", "?"),  # by the segmenter, which splits "Yahoo! Japan"
        ("is_beside_number", "?"),
        ("is_name_fragment", "?"),  # one word that may be part of a longer name: "Duke of York"
    ]
)
MATCH_BYTES = np.dtype((np.void, MATCH.itemsize))  # NumPy would copy a MATCH field by field


@dataclass(frozen=True)
class NameMatches:
    """Matches in reading order, longest first, before the sentences are final."""

    records: Array  # MATCH records whose SPAN fields are not set
    first_tokens: Array
    stop_tokens: Array
    starts: Array  # character offsets into `Tokens.text`
    ends: Array
    is_capital_explained: Array  # per token: its position explains a capital, as in a headline

    def build_records(self, layout: SentenceLayout) -> Array:
        """Return the complete `MATCH` records."""
        spans = layout.build_spans(np.dtype(SPAN), self.first_tokens, self.starts, self.ends)
        records = self.records.view(MATCH_BYTES).copy().view(MATCH)
        for name, _ in SPAN:
            records[name] = spans[name]
        return records


def find_names(
    tokens: Tokens,
    is_sentence_start: Array,
    sentence_kinds: Array,
    is_searched: Array,
    aliases: AliasTable,
    whole_names: bool,
) -> NameMatches:
    """Return the matches that start at an `is_searched` token and have a possible candidate.

    The arrays have one entry for each token. If `whole_names` is true, a match inside a longer
    proper name is dropped.
    """
    terms = Terms.from_tokens(tokens, aliases.language, aliases.term_keys)
    context = TermContext.from_terms(tokens, terms, is_sentence_start)
    is_barrier = _mark_barriers(tokens, terms, is_sentence_start, sentence_kinds)
    ranges = _find_ranges(terms, context, is_searched[terms.first_tokens], is_barrier, aliases)
    first, stop, name_ids, skips_initial, suffixes = ranges

    records = np.zeros(len(first), MATCH)
    records["name_id"], records["skips_initial"] = name_ids, skips_initial
    records["form"] = describe_surface_forms(tokens, terms, first, stop, suffixes)
    records["form"]["capital_count"] -= skips_initial
    records["case_context"] = context.case_contexts[first]
    records["crosses_sentences"] = sum_ranges(
        is_sentence_start, terms.first_tokens[first] + 1, terms.stop_tokens[stop - 1]
    )
    candidates, _ = compute_match_costs(records, aliases)
    rows = np.flatnonzero(candidates.sizes)
    is_name_part = mark_name_parts(terms, context) & whole_names
    if whole_names:
        is_inside = is_inside_longer_name(terms, context, is_name_part, first[rows], stop[rows])
        if aliases.has_common_noun_names:  # "Renal Failure", in a title
            is_term = aliases.is_lower_case[candidates.values]
            is_inside &= candidates.filter_values(is_term).sizes[rows] == 0
            is_inside &= records["form"]["acronym_count"][rows] == 0
        rows = rows[~is_inside]
    records, first, stop = records.take(rows), first[rows], stop[rows]
    _describe_neighbors(records, tokens, terms, context, is_name_part, first, stop)
    records["is_name_fragment"] &= (
        is_joined_by_particle(tokens, is_sentence_start)[terms.first_tokens[first]] & whole_names
    )

    last, has_suffix = _find_last_terms(terms, context, records, first, stop, aliases)
    ends = np.where(has_suffix, terms.suffix_ends[last], terms.end[last])
    # Of two matches with one span, the longer name is first.
    order = argsort_columns(
        first, len(tokens.text) - ends, len(terms) - stop, records["skips_initial"]
    )
    first, last = first[order], last[order]
    is_explained = is_sentence_start[:-1].copy()
    is_explained[terms.first_tokens[context.case_contexts > NO_CAPITALS]] = True
    return NameMatches(
        records.take(order),
        terms.first_tokens[first],
        np.searchsorted(tokens.start, ends[order]),
        terms.start[first],
        ends[order],
        is_explained,
    )


def _mark_barriers(
    tokens: Tokens, terms: Terms, is_sentence_start: Array, sentence_kinds: Array
) -> Array:
    """Return a mask [terms + 1] of the starts of documents, paragraphs, list items and cells."""
    starts = np.flatnonzero(is_sentence_start[1:-1]) + 1
    newlines = np.flatnonzero(tokens.code_points == ord("\n"))
    newline_counts = np.searchsorted(newlines, tokens.start[starts])
    newline_counts -= np.searchsorted(newlines, tokens.end[starts - 1])
    is_structured = np.isin(
        sentence_kinds[starts], [SentenceKind.LIST_ITEM, SentenceKind.TABLE_ROW]
    )
    block_starts = tokens.start[starts[newline_counts + is_structured > 1]]
    is_barrier = np.zeros(len(terms) + 1, bool)
    is_barrier[np.searchsorted(terms.start, block_starts)] = True
    is_barrier[terms.offsets] = is_barrier[find_cell_starts(tokens, terms)] = True
    return is_barrier


def _find_ranges(
    terms: Terms, context: TermContext, is_searched: Array, is_barrier: Array, aliases: AliasTable
) -> Array:
    """Return [5, n]: first term, last term + 1, name id, whether it skips an initial, and suffix.

    A range that a suffix follows is listed both with and without it.
    """
    can_start, is_capitalized = terms.can_start & is_searched, terms.has_flags(CAPITALIZED)
    keys = np.ascontiguousarray(terms.vocabulary["key"])
    direct = aliases.matcher.find_matches(
        keys, terms.term_ids, np.flatnonzero(can_start), is_barrier
    )

    is_word = is_capitalized & (terms.letter_counts > 1)
    is_initial = is_capitalized & (terms.letter_counts == 1) & (terms.suffixes == PERIOD)
    is_initial &= np.roll(is_word, 1) & context.is_joined & np.roll(is_word & context.is_joined, -1)
    retained = np.flatnonzero(~is_initial)
    precedes_initial = np.zeros(len(terms), bool)
    for distance in range(1, MAX_GIVEN_NAMES + 1):
        precedes_initial |= np.roll(is_initial, -distance)
    first, stop, name_ids = aliases.matcher.find_matches(
        keys,
        terms.term_ids[retained],
        np.flatnonzero((can_start & precedes_initial & is_word)[retained]),
        np.append(is_barrier[retained], True),
    )
    skipping = np.stack([retained[first], retained[stop - 1] + 1, name_ids])
    skipping = skipping[:, skipping[1] - skipping[0] > stop - first]

    skips_initial = np.arange(direct.shape[1] + skipping.shape[1]) >= direct.shape[1]
    ranges = np.vstack([np.hstack([direct, skipping]), skips_initial, 0 * skips_initial])
    is_possible = terms.can_end[ranges[1] - 1]
    if not (aliases.has_common_noun_names or aliases.has_upper_case_names):  # this only saves time
        is_possible &= is_capitalized[ranges[0]] | aliases.has_uncapitalized_candidate[ranges[2]]
    ranges = ranges[:, is_possible]
    suffixed = ranges[:, terms.suffixes[ranges[1] - 1] != NO_SUFFIX]
    suffixed[4] = terms.suffixes[suffixed[1] - 1]
    return np.hstack([ranges, suffixed])


def _describe_neighbors(
    records: Array,
    tokens: Tokens,
    terms: Terms,
    context: TermContext,
    is_name_part: Array,
    first: Array,
    stop: Array,
) -> None:
    """Set the fields of `records` that depend on the terms beside the ranges."""
    is_number = terms.has_flags(NUMBER) & terms.can_start
    is_joined = np.append(context.is_joined, False)
    records["is_beside_number"] = is_number[first - 1] & is_joined[first]
    records["is_beside_number"] |= is_number.take(stop, mode="clip") & is_joined[stop]
    is_single_word = terms.start[first] == terms.start[stop - 1]
    records["is_name_fragment"] = is_single_word
    is_explained = records["case_context"] > NO_CAPITALS
    follows_first_word = (context.case_contexts[first - 1] == SENTENCE_CASE) & is_joined[first]
    is_uncertain = is_explained | (follows_first_word & is_name_part[first - 1])
    is_uncertain &= is_single_word & records["form"]["starts_with_capital"]
    uncertain_tokens = terms.first_tokens[np.where(is_explained, first, first - 1)]
    records["uncertain_word_hash"] = tokens.folded_hashes[uncertain_tokens] * is_uncertain


def _find_last_terms(
    terms: Terms,
    context: TermContext,
    records: Array,
    first: Array,
    stop: Array,
    aliases: AliasTable,
) -> tuple[Array, Array]:
    """Return the last term of each match's mention, and whether the mention includes its suffix.

    A mention includes the legal forms that follow. It ends before a qualifier that is a match
    itself, so that "Sudbury, Ontario" yields two mentions.
    """
    form = records["form"]
    is_proper = form["starts_with_capital"] & (form["suffix"] != POSSESSIVE)
    is_extension = np.append(context.is_legal_form & context.is_joined, False)
    run_stops = np.flatnonzero(~is_extension)
    stops = np.where(is_proper, run_stops[np.searchsorted(run_stops, stop)], stop)
    # The period of "Inc." is part of the name, unlike one after "GmbH" or "Limited".
    is_abbreviated = (terms.letter_counts <= MAX_ACRONYM_LENGTH) & ~terms.has_flags(ACRONYM)
    has_period = (is_abbreviated & (terms.suffixes == PERIOD))[stops - 1]
    has_suffix = np.where(stops > stop, has_period, form["suffix"] != NO_SUFFIX)

    commas = np.append(np.flatnonzero(terms.is_in([","])), len(terms))
    comma = commas[np.searchsorted(commas, first)]
    is_qualified = (comma < stop - 1) & (comma > first) & is_proper
    rows = np.flatnonzero(is_qualified)
    # In "University of California, Berkeley" or "Earth, Wind & Fire", the comma is part of a name.
    is_minor = ~terms.has_flags(CAPITALIZED) & ~terms.is_in([","])
    is_qualified[rows] = sum_ranges(is_minor, first[rows], stop[rows]) == 0
    # In "Washington, D.C.", the qualifier denotes the same entity.
    entities = aliases.entity_indices[aliases.candidate_offsets[records["name_id"]]]
    qualifier_entities = np.full(len(terms), -1)
    order = np.argsort(stop, kind="stable")  # the longest match at each term is assigned last
    qualifier_entities[first[order]] = entities[order]
    qualifiers = qualifier_entities[comma[rows] + 1]
    is_qualified[rows] &= (qualifiers >= 0) & (qualifiers != entities[rows])
    return np.where(is_qualified, comma, stops) - 1, has_suffix & ~is_qualified
