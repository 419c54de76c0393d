"""Coherence features: evidence for each candidate entity from the names around an occurrence."""

from dataclasses import dataclass

import numpy as np

from factloom.kg.graph import Graph
from factloom.kg.paths import PathFinder
from factloom.linking.alias_table import AliasTable
from factloom.linking.occurrences import AliasOccurrences
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    argmax_per_segment,
    argsort_columns,
    compute_offsets,
    factorize_values,
)

CONTEXT_WINDOW = 6  # occurrences on each side
# An entity with this fraction of all arcs is adjacent to too many entities to be evidence.
HUB_ARC_FRACTION = 0.001


@dataclass(frozen=True)
class CoherenceFeatures:
    """The masks have one entry for each candidate of each occurrence.

    Two names in one sentence form a pair. That pair's edge must not choose between homonyms,
    because the choice would leak the label. `is_confirmed` is therefore used only to rate a name
    over the whole corpus, while `is_supported` and `count_shared_paths` may choose a candidate.
    """

    is_confirmed: Array  # a nearby name denotes a neighbor of the candidate, or the same entity
    is_supported: Array  # likewise, but the neighbor never shares a sentence with the occurrence
    sentence_entities: RaggedArray  # per ambiguous occurrence: context entities that do share one

    def count_shared_paths(self, occurrences: Array, entities: Array, graph: Graph) -> Array:
        """Count the two-hop paths from `entities[i]` to `sentence_entities[occurrences[i]]`."""
        targets = self.sentence_entities[occurrences]
        pairs = np.column_stack([entities[targets.row_ids], targets.values]).astype(np.int64)
        unique_rows, inverse = factorize_values(pairs[:, 0] * graph.entity_count + pairs[:, 1])
        path_counts = PathFinder(graph).count_paths(pairs[unique_rows])[inverse]
        return np.bincount(targets.row_ids, path_counts, len(occurrences))


def compute_coherence_features(
    occurrences: AliasOccurrences,
    costs: Array,
    needs_coherence: Array,
    is_unreliable: Array,
    aliases: AliasTable,
    graph: Graph,
    target_relations: tuple[str, ...],
) -> CoherenceFeatures:
    """Flag each candidate in `occurrences` that is adjacent in `graph` to a context entity.

    `needs_coherence` and `is_unreliable` are masks over each occurrence's candidates. Only the
    candidates that need coherence or have competitors are evaluated, and an unreliable candidate
    is never a context entity.

    A nearby occurrence is represented by its highest-degree candidate, which keeps the cost
    linear. Only one of `target_relations` confirms a common noun: "actor" is worth linking only if
    occupations are extracted.
    """
    adjacency, candidates = graph.adjacency, occurrences.candidates
    row_occurrences, is_ambiguous = candidates.row_ids, candidates.sizes > 1
    documents, bitmasks = occurrences.document_indices, occurrences.sentence_bitmasks
    entities = aliases.entity_indices[candidates.values]
    top_rows = argmax_per_segment(row_occurrences, adjacency.degree[entities] / np.exp(4 * costs))
    context_entities = np.where(is_unreliable[top_rows], -1, entities[top_rows])
    max_degree = max(100, HUB_ARC_FRACTION * len(adjacency.codes))
    is_informative = (context_entities >= 0) & (adjacency.degree[context_entities] <= max_degree)
    is_target = np.tile(np.isin(graph.relation_ids, target_relations or graph.relation_ids), 2)
    # Collect the sentences in which each context entity occurs under any of its names.
    _, groups = np.unique(
        documents * np.int64(graph.entity_count + 1) + context_entities, return_inverse=True
    )
    group_bitmasks = np.zeros_like(bitmasks)
    np.bitwise_or.at(group_bitmasks, groups, bitmasks)

    # These four arrays are [occurrences, window_size].
    window_size = 2 * CONTEXT_WINDOW
    windows = _gather_windows(context_entities.astype(np.int32))
    is_in_document = _gather_windows(documents + 1) == documents[:, None] + 1
    is_evidence = is_in_document & _gather_windows(is_informative)
    shares_sentence = (_gather_windows(group_bitmasks[groups]) & bitmasks[:, None]) > 0

    is_confirmed, is_supported = np.zeros((2, len(entities)), bool)
    rows = np.flatnonzero(needs_coherence | is_ambiguous[row_occurrences])
    rows = rows[argsort_columns(entities[rows])]  # sorted lookups are faster
    query_entities, query_occurrences = entities[rows], row_occurrences[rows]
    query_windows = windows.take(query_occurrences, axis=0)
    is_other_name = _gather_windows(occurrences.name_ids) != occurrences.name_ids[:, None]
    is_same_entity = (is_in_document & is_other_name).take(query_occurrences, axis=0) & (
        query_windows == query_entities[:, None].astype(np.int32)
    )
    is_supported[rows[np.flatnonzero(is_same_entity) // window_size]] = True

    cells = np.flatnonzero(is_evidence.take(query_occurrences, axis=0))
    matches, arcs = adjacency.find_arcs(
        query_entities[cells // window_size], query_windows.take(cells)
    )
    queries, positions = np.divmod(cells[matches], window_size)
    is_common_noun = aliases.is_lower_case[candidates.values[rows[queries]]]
    is_valid = ~is_common_noun | is_target[adjacency.relation[arcs]]
    is_confirmed[rows[queries[is_valid]]] = True
    is_valid &= ~shares_sentence[query_occurrences[queries], positions]
    is_supported[rows[queries[is_valid]]] = True

    is_paired = is_evidence & shares_sentence & is_ambiguous[:, None]
    sentence_entities = RaggedArray(compute_offsets(is_paired.sum(1)), windows[is_paired])
    return CoherenceFeatures(is_confirmed | is_supported, is_supported, sentence_entities)


def _gather_windows(values: Array) -> Array:
    """Return the zero-padded neighbors [n, 2 × CONTEXT_WINDOW] on both sides of each value."""
    padded = np.pad(values, CONTEXT_WINDOW)
    shifts = np.r_[:CONTEXT_WINDOW, CONTEXT_WINDOW + 1 : 2 * CONTEXT_WINDOW + 1]
    return np.column_stack([padded[shift : shift + len(values)] for shift in shifts])
