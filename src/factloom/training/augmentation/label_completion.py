"""Completion of distant labels with the facts that the graph implies but does not contain."""

import numpy as np

from factloom.data.bags import Bags
from factloom.kg.graph import Graph
from factloom.kg.rules import RuleMiner
from factloom.utils.arrays import Array, find_all_matches, sort_unique_rows
from factloom.utils.hashing import hash_ordered_pairs


def complete_labels(bags: Bags, graph: Graph, rejected: Bags | None = None) -> Array:
    """Return soft labels [bags, relations] in [0, 1]: the labels and the facts that rules imply.

    The rules are mined from `graph` and the labels of `bags`. The facts of `rejected` are known to
    be false, so they are never inferred.
    """
    # Entities and relations that the graph lacks get indices after the graph's.
    pairs = graph.find_entities(bags.pair_entity_hashes)
    pairs = np.where(pairs < 0, graph.entity_count + bags.pairs, pairs)
    relations = graph.find_relations(bags.relations)
    relations = np.where(relations < 0, len(graph.relations) + np.arange(len(relations)), relations)
    facts = np.insert(pairs[bags.labels.row_ids], 1, relations[bags.labels.values], axis=1)
    triples = sort_unique_rows(np.concatenate([graph.triples, facts], dtype=graph.triples.dtype))
    miner = RuleMiner(triples, graph.entity_count + len(bags.entities))
    inferred = np.column_stack([miner.infer_relation(pairs, relation) for relation in relations])
    if rejected:
        rejected_labels = rejected.reindex_labels(bags.relations).labels
        rejected_hashes = hash_ordered_pairs(rejected.pair_entity_hashes)[rejected_labels.row_ids]
        hashes = hash_ordered_pairs(bags.pair_entity_hashes)
        order = np.argsort(hashes)
        fact_indices, matches = find_all_matches(hashes[order], rejected_hashes)
        inferred[order[matches], rejected_labels.values[fact_indices]] = 0
    return np.maximum(bags.to_multi_hot(), inferred)
