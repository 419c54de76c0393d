"""Disambiguation: rates each candidate over the corpus, and chooses each occurrence's entity.

A candidate is rated by its counts within a scope. The steps on one partition (`find_occurrences`,
`compute_coherence`, `disambiguate_mentions`) therefore alternate with sums over all partitions.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from factloom.data.spans import build_mentions
from factloom.kg.graph import Graph
from factloom.linking.alias_table import AliasTable
from factloom.linking.capitalization import CapitalizationCounts
from factloom.linking.coherence import CoherenceFeatures, compute_coherence_features
from factloom.linking.counts import SparseCounter
from factloom.linking.demonyms import DemonymTable
from factloom.linking.detection import SCOPE_STRIDE
from factloom.linking.match_costs import MAX_SYMBOL_LENGTH
from factloom.linking.occurrences import PartitionOccurrences
from factloom.utils.arrays import (
    Array,
    argmax_per_segment,
    argsort_columns,
    find_indices,
    lookup_values,
    mark_run_starts,
)

MIN_CONFIRMED_FRACTION = 0.15  # of an unreliable name's occurrences
# With fewer occurrences, a name is not rejected for a low confirmed fraction.
MIN_ALIAS_OCCURRENCES = 5
MIN_MAIN_NAME_OCCURRENCES = 30
# The terms of a link's log-odds, besides its match cost. A link needs a positive sum.
EXACT_MATCH_LOG_ODDS = 3.0
UNRELIABLE_NAME_COST = 2.3
AMBIGUOUS_WORD_COST = 3.5
REFUTED_NAME_COST = 10.0
EVIDENCE_GAIN = 1.5
SUPPORT_GAIN = 1.0
MAX_DOUBTFUL_NAMES = 50  # in the summary


@dataclass(frozen=True)
class AliasStatistics:
    """A corpus's word and name statistics. A model stores them as a prior for short texts."""

    word_hashes: Array  # sorted and case-folded
    case_balance: Array  # positive for ordinary words, negative for words of proper names
    candidate_hashes: Array  # sorted, of the candidates that occur
    counts: Array  # [candidates, 4]: all occurrences, beside a number, confirmed, supported
    # `AliasTable.ignores_case` as a one-element array, or empty if it is unknown.
    ignores_case: Array = field(default_factory=lambda: np.empty(0))
    demonyms: DemonymTable = field(default_factory=DemonymTable.create_empty)


@dataclass(frozen=True)
class CandidateStatistics:
    """Corpus-wide statistics of each candidate in each scope."""

    keys: Array  # sorted values of scope + candidate index
    corpus_counts: Array  # occurrences in this corpus
    uses_corpus_counts: Array  # `counts` is from this corpus, because the prior has no more
    counts: Array  # as in `AliasStatistics`
    is_unreliable: Array
    needs_evidence: (
        Array  # one word that may mean something else, so it is linked only if supported
    )
    needs_coherence: Array

    @classmethod
    def from_counts(
        cls,
        occurrence_counts: SparseCounter,
        aliases: AliasTable,
        capitalization: CapitalizationCounts,
        prior: AliasStatistics | None,
    ) -> "CandidateStatistics":
        """Rate the candidates from the summed counts of `find_occurrences`, without coherence."""
        keys = occurrence_counts.keys
        candidates = (keys % SCOPE_STRIDE).astype(int)
        corpus_counts, corpus_number_counts, fragment_counts = occurrence_counts.counts.T
        counts = np.zeros((len(candidates), 4), np.int64)
        if prior:
            hashes = aliases.candidate_hashes[candidates]
            counts = lookup_values(prior.candidate_hashes, prior.counts, hashes, 0)
        uses_corpus = corpus_counts >= counts[:, 0]
        counts[uses_corpus, 0] = corpus_counts[uses_corpus]
        counts[uses_corpus, 1] = corpus_number_counts[uses_corpus]

        totals, number_counts = counts.T[:2]
        is_date = (number_counts * 2 > totals) & (totals >= MIN_MAIN_NAME_OCCURRENCES)  # "March"
        scopes = keys // SCOPE_STRIDE * SCOPE_STRIDE
        # In a terminology, an alias of several letters is a synonym, however unlike the main name.
        forms = aliases.surface_forms.take(candidates)
        is_capitalized_word = (forms["capital_count"] == 1) & ~forms["is_upper_case"]
        is_synonym = aliases.is_lower_case[candidates] | (
            is_capitalized_word & (forms["acronym_count"] == 0)
        )
        is_synonym &= (forms["letter_count"] > MAX_SYMBOL_LENGTH) & aliases.has_common_noun_names
        is_ordinary = _has_only_ordinary_words(candidates, scopes, aliases, capitalization)
        is_ordinary &= ~is_synonym
        is_unreliable = (aliases.is_nickname[candidates] & ~is_synonym) | is_ordinary | is_date
        is_single_capitalized = aliases.word_hashes[candidates].sizes == 1
        is_single_capitalized &= ~aliases.is_lower_case[candidates]
        needs_evidence = aliases.is_ambiguous_word[candidates] | (
            is_ordinary & is_single_capitalized
        )
        needs_coherence = is_unreliable | needs_evidence | (fragment_counts > 0)
        return cls(
            keys, corpus_counts, uses_corpus, counts, is_unreliable, needs_evidence, needs_coherence
        )

    @property
    def candidate_indices(self) -> Array:
        """The alias table's index of each key."""
        return (self.keys % SCOPE_STRIDE).astype(int)

    def find_rows(self, partition: PartitionOccurrences) -> Array:
        """Return the index in `keys` of each candidate of each occurrence in `partition`."""
        return find_indices(self.keys, partition.candidate_keys)[partition.candidate_indices]

    def add_coherence_counts(self, coherence_counts: SparseCounter) -> "CandidateStatistics":
        """Return a copy that includes the summed counts of `compute_coherence`."""
        counts = self.counts.copy()
        counts[self.uses_corpus_counts, 2:] = coherence_counts[self.keys[self.uses_corpus_counts]]
        return replace(self, counts=counts)

    def to_alias_statistics(
        self, aliases: AliasTable, capitalization: CapitalizationCounts, demonyms: DemonymTable
    ) -> AliasStatistics:
        hashes = aliases.candidate_hashes[self.candidate_indices]
        order = np.argsort(hashes)
        return AliasStatistics(
            word_hashes=capitalization.word_counts.keys,
            case_balance=capitalization.word_counts.counts,
            candidate_hashes=hashes[order],
            counts=self.counts[order],
            ignores_case=np.array([aliases.ignores_case]),
            demonyms=demonyms,
        )

    def list_ignored_names(self, link_counts: SparseCounter, aliases: AliasTable) -> list[str]:
        """Return the names that occur but have no link in `link_counts`, most frequent first."""
        name_ids = np.searchsorted(aliases.candidate_offsets, self.candidate_indices, "right") - 1
        linked_name_ids = name_ids[link_counts[self.keys] > 0]
        is_ignored = mark_run_starts(name_ids) & ~np.isin(name_ids, linked_name_ids)
        order = np.argsort(-self.corpus_counts[is_ignored], kind="stable")
        return aliases.spellings.take(self.candidate_indices[is_ignored][order]).to_pylist()

    def list_doubtful_names(
        self, link_counts: SparseCounter, aliases: AliasTable, graph: Graph
    ) -> list[dict[str, Any]]:
        """Return a record for each of the most frequent names that were linked on weak evidence."""
        totals, _, confirmed_counts, _ = self.counts.T
        is_doubtful = self.is_unreliable | aliases.is_ambiguous_word[self.candidate_indices]
        is_doubtful &= confirmed_counts * 2 < totals
        counts = link_counts[self.keys] * is_doubtful
        limit = min(MAX_DOUBTFUL_NAMES, np.count_nonzero(counts))
        rows = np.argsort(-counts, kind="stable")[:limit]
        candidates = self.candidate_indices[rows]
        entities = graph.entities.take(aliases.entity_indices[candidates])
        columns = {
            "name": aliases.spellings.take(candidates),
            "entity": entities["label"],
            "id": entities["id"],
            "documents": counts[rows],
        }
        return pa.table(columns).to_pylist()


def compute_coherence(
    partition: PartitionOccurrences,
    statistics: CandidateStatistics,
    aliases: AliasTable,
    graph: Graph,
    target_relations: tuple[str, ...],
) -> tuple[CoherenceFeatures, SparseCounter]:
    """Return the features of `partition`, and each candidate's confirmed and supported counts."""
    rows = statistics.find_rows(partition)
    coherence = compute_coherence_features(
        partition.occurrences,
        partition.costs,
        statistics.needs_coherence[rows],
        statistics.is_unreliable[rows],
        aliases,
        graph,
        target_relations,
    )
    return coherence, partition.count_candidates(coherence.is_confirmed, coherence.is_supported)


def disambiguate_mentions(
    partition: PartitionOccurrences,
    coherence: CoherenceFeatures,
    statistics: CandidateStatistics,
    aliases: AliasTable,
    graph: Graph,
) -> tuple[Array, Array, SparseCounter]:
    """Link each occurrence in `partition` to its best eligible candidate, if it has one.

    Return `MENTION` records with entity indices into `graph`, a mask of the mentions that use a
    main name, and the count of linked occurrences for each candidate key.
    """
    candidates, rows = partition.occurrences.candidates, statistics.find_rows(partition)
    occurrences, entities = candidates.row_ids, aliases.entity_indices[candidates.values]
    is_main = aliases.is_main_name[candidates.values]
    log_odds = _compute_link_log_odds(partition, coherence, statistics, rows, aliases)
    eligible = np.flatnonzero(log_odds > 0)

    supported_counts = statistics.counts[:, 3][rows]
    priors = np.log1p(supported_counts) + 0.5 * np.log1p(graph.adjacency.degree[entities]) + is_main
    scores = priors + 3 * coherence.is_supported - 2 * partition.costs
    is_other_entity = mark_run_starts(occurrences[eligible], entities[eligible])
    competing = eligible[
        np.bincount(occurrences[eligible], is_other_entity)[occurrences[eligible]] > 1
    ]
    path_counts = coherence.count_shared_paths(occurrences[competing], entities[competing], graph)
    scores[competing] += 2 * np.log1p(path_counts)
    best = eligible[argmax_per_segment(occurrences[eligible], scores[eligible])]
    shares = _compute_best_shares(occurrences[eligible], entities[eligible], scores[eligible])
    confidences = np.zeros(len(candidates))
    confidences[occurrences[best]] = shares / (1 + np.exp(-log_odds[best]))

    occurrence_entities = np.full(len(candidates), -1)
    occurrence_entities[occurrences[best]] = entities[best]
    match_occurrences = partition.match_occurrence_indices
    uses_main_name = np.isin(match_occurrences, occurrences[best][is_main[best]])
    mentions = build_mentions(
        partition.matches, occurrence_entities[match_occurrences], confidences[match_occurrences]
    )
    is_linked, keys = mentions["entity"] >= 0, partition.candidate_keys
    link_counts = np.bincount(partition.candidate_indices[best], minlength=len(keys))
    return mentions.compress(is_linked), uses_main_name[is_linked], SparseCounter(keys, link_counts)


def _compute_link_log_odds(
    partition: PartitionOccurrences,
    coherence: CoherenceFeatures,
    statistics: CandidateStatistics,
    rows: Array,
    aliases: AliasTable,
) -> Array:
    """Return the log-odds that each occurrence denotes each candidate, ignoring its homonyms."""
    is_main = aliases.is_main_name[partition.occurrences.candidates.values]
    totals, _, confirmed_counts, _ = statistics.counts.take(rows, axis=0).T
    is_frequent = totals >= np.where(is_main, MIN_MAIN_NAME_OCCURRENCES, MIN_ALIAS_OCCURRENCES)
    is_often_confirmed = confirmed_counts >= MIN_CONFIRMED_FRACTION * totals
    has_evidence = coherence.is_supported | (is_often_confirmed & (totals >= MIN_ALIAS_OCCURRENCES))
    is_unreliable = statistics.is_unreliable[rows]
    needs_evidence = statistics.needs_evidence[rows] | partition.is_name_fragment
    return (
        EXACT_MATCH_LOG_ODDS
        - partition.costs
        - np.where(needs_evidence, AMBIGUOUS_WORD_COST, UNRELIABLE_NAME_COST * is_unreliable)
        + EVIDENCE_GAIN * (has_evidence & (needs_evidence | is_unreliable))
        + SUPPORT_GAIN * coherence.is_supported
        - REFUTED_NAME_COST * (is_unreliable & is_frequent & ~is_often_confirmed)
    )


def _compute_best_shares(occurrences: Array, entities: Array, scores: Array) -> Array:
    """Return the softmax probability of each occurrence's best entity. `occurrences` is sorted."""
    order = argsort_columns(occurrences, entities)
    starts = np.flatnonzero(mark_run_starts(occurrences, entities[order]))
    scores = np.maximum.reduceat(scores[order], starts)  # one spelling per entity
    is_first = mark_run_starts(occurrences[starts])
    maxima = np.maximum.reduceat(scores, np.flatnonzero(is_first))
    groups = np.cumsum(is_first) - 1
    return 1 / np.bincount(groups, np.exp(scores - maxima[groups]))


def _has_only_ordinary_words(
    candidates: Array, scopes: Array, aliases: AliasTable, capitalization: CapitalizationCounts
) -> Array:
    """Return a mask of the `candidates` whose words are all ordinary, like "The Office"."""
    words = aliases.word_hashes[candidates]
    is_proper = capitalization.get_balance(words.values, scopes[words.row_ids]) <= 0
    # Where most names are common nouns, ordinary words do not make these names unreliable.
    is_exempt = aliases.is_main_name[candidates] | aliases.is_lower_case[candidates]
    is_exempt &= aliases.has_common_noun_names
    return (words.filter_values(is_proper).sizes == 0) & ~is_exempt
