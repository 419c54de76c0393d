"""Filtering of name matches, and their grouping into occurrences.

An occurrence is all the matches of one name in one document. They all denote the same entity.
"""

from dataclasses import dataclass

import numpy as np

from factloom.data.spans import compute_global_offsets
from factloom.linking.alias_table import AliasTable
from factloom.linking.capitalization import CapitalizationCounts
from factloom.linking.counts import SparseCounter
from factloom.linking.detection import DetectedMentions
from factloom.linking.match_costs import (
    MAX_SYMBOL_LENGTH,
    NO_CAPITALS,
    TITLE_CASE,
    UPPER_CASE,
    compute_match_costs,
)
from factloom.utils.arrays import Array, RaggedArray, factorize_values, mark_run_starts
from factloom.utils.hashing import mix_hashes


@dataclass(frozen=True)
class AliasOccurrences:
    """Occurrences in the reading order of their first matches."""

    document_indices: Array
    name_ids: Array
    sentence_bitmasks: Array  # bit (sentence index mod 64) is set for each sentence with a match
    candidates: RaggedArray  # indices into the alias table


@dataclass(frozen=True)
class PartitionOccurrences:
    """The occurrences of one partition, with the matches that they group."""

    matches: Array  # the MATCH records that passed the filters
    match_occurrence_indices: Array
    occurrences: AliasOccurrences
    candidate_keys: Array  # the sorted unique values of scope + candidate index
    # The following arrays have one entry for each candidate of each occurrence.
    candidate_indices: Array  # into `candidate_keys`
    costs: Array  # the lowest `compute_match_costs` among the occurrence's matches
    is_name_fragment: Array  # every match of the occurrence may be part of a longer name

    def count_candidates(self, *masks: Array) -> SparseCounter:
        """Count each candidate key's occurrences under each of `masks`, one column per mask."""
        counts = [
            np.bincount(self.candidate_indices[mask], minlength=len(self.candidate_keys))
            for mask in masks
        ]
        return SparseCounter(self.candidate_keys, np.column_stack(counts))


def find_occurrences(
    detected: DetectedMentions, aliases: AliasTable, capitalization: CapitalizationCounts
) -> tuple[PartitionOccurrences, SparseCounter]:
    """Return the occurrences in `detected`, and three counts for each candidate key.

    The counts are of all occurrences, of those beside a number, and of name fragments.
    """
    matches = _resolve_capitals(detected, capitalization)
    match_candidates, match_costs = compute_match_costs(matches, aliases)
    feasible = np.flatnonzero(match_candidates.sizes)
    selected = feasible[_select_leftmost_longest(matches.take(feasible))]
    costs = RaggedArray(match_candidates.offsets, match_costs)[selected]
    matches, match_candidates = matches.take(selected), match_candidates[selected]

    # Matches are equivalent if they have the same candidates, and the same ones fit best.
    is_best = costs.values == np.minimum.reduceat(costs.values, costs.offsets[:-1])[costs.row_ids]
    hashes = mix_hashes(2 * match_candidates.values + is_best)
    codes = np.add.reduceat(hashes, costs.offsets[:-1]) + matches["document"].astype(np.uint64)
    first_indices, inverse = factorize_values(codes)
    order = np.argsort(first_indices)
    first_matches = matches.take(first_indices[order])
    match_occurrences = np.argsort(order)[inverse]
    bitmasks = np.zeros(len(first_matches), np.uint64)
    np.bitwise_or.at(bitmasks, match_occurrences, 1 << (matches["sentence"] % 64).astype(np.uint64))
    whole_counts = np.bincount(match_occurrences, ~matches["is_name_fragment"], len(first_matches))

    candidates = match_candidates[first_indices[order]]
    min_costs = np.full(len(candidates.values), np.inf, np.float32)
    cost_indices = RaggedArray.gather_indices(candidates.offsets, match_occurrences).values
    np.minimum.at(min_costs, cost_indices, costs.values)
    rows = candidates.row_ids
    keys = detected.scopes[first_matches["sentence"][rows]] + candidates.values.astype(np.uint64)
    unique_rows, key_indices = factorize_values(keys)
    partition = PartitionOccurrences(
        matches=matches,
        match_occurrence_indices=match_occurrences,
        occurrences=AliasOccurrences(
            first_matches["document"], first_matches["name_id"], bitmasks, candidates
        ),
        candidate_keys=keys[unique_rows],
        candidate_indices=key_indices,
        costs=min_costs,
        is_name_fragment=(whole_counts == 0)[rows],
    )
    counts = partition.count_candidates(
        np.ones(len(rows), bool),
        first_matches["is_beside_number"][rows],
        partition.is_name_fragment,
    )
    return partition, counts


def _resolve_capitals(detected: DetectedMentions, capitalization: CapitalizationCounts) -> Array:
    """Return the matches, with each uncertain capital interpreted by the word's case balance.

    At the start of a sentence, "It" is an ordinary word but "Michael" is part of a name.
    """
    matches = detected.matches
    hashes, balance = matches["uncertain_word_hash"], np.zeros(len(matches), np.int64)
    rows = np.flatnonzero(hashes)
    scopes = detected.scopes[matches["sentence"][rows]]
    balance[rows] = capitalization.get_balance(hashes[rows], scopes)
    is_whole = (matches["case_context"] > NO_CAPITALS) | (balance >= 0)
    matches, balance = matches.compress(is_whole), balance[is_whole]
    form, contexts = matches["form"], matches["case_context"]
    # In a headline, the dictionary decides for a word that the corpus has no counts of.
    is_listed = form["is_dictionary_word"] & ~(
        form["is_dictionary_name"] & (form["letter_count"] > MAX_SYMBOL_LENGTH)
    )
    is_listed &= (contexts >= TITLE_CASE) & (matches["uncertain_word_hash"] != 0)
    is_ordinary = (contexts > NO_CAPITALS) & ((balance > 0) | ((balance == 0) & is_listed))
    is_ordinary &= (form["acronym_count"] == 0) | (contexts == UPPER_CASE)
    for field in ("capital_count", "acronym_count", "starts_with_capital", "is_upper_case"):
        form[field][is_ordinary] = 0
    return matches


def _select_leftmost_longest(matches: Array) -> Array:
    """Return the indices of the non-overlapping `matches` under the leftmost-longest rule."""
    starts, ends = compute_global_offsets(matches, "start"), compute_global_offsets(matches, "end")
    remaining = np.flatnonzero(mark_run_starts(starts))
    selected = [remaining[:0]]
    while len(remaining):
        max_ends = np.maximum.accumulate(ends[remaining])
        is_selected = np.append(True, starts[remaining][1:] >= max_ends[:-1])
        selected.append(remaining[is_selected])
        covered_ends = np.maximum.accumulate(np.where(is_selected, ends[remaining], 0))
        remaining = remaining[starts[remaining] >= covered_ends]
    return np.sort(np.concatenate(selected))
