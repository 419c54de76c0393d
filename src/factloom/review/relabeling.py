"""Conversion of verdicts to training labels, for a new run in a directory that has verdicts."""

from dataclasses import replace

import numpy as np

from factloom.config.schema import AlignmentConfig
from factloom.data.bags import Bags
from factloom.io.datasets.splits import Dataset
from factloom.io.verdict_sheets import TRIPLE, compute_fact_code
from factloom.io.verdict_store import VerdictStore
from factloom.kg.graph import Graph
from factloom.supervision.alignment import Alignment
from factloom.supervision.splits import TRAIN, assign_splits
from factloom.training.document.labels import TrainingVerdicts, build_facts
from factloom.utils.arrays import Array, is_in_sorted, sort_unique
from factloom.utils.hashing import hash_entity_ids, hash_ordered_pairs, hash_unordered_pairs


def apply_verdict_labels(
    alignment: Alignment, store: VerdictStore, config: AlignmentConfig
) -> tuple[Dataset, list[str], Bags | None]:
    """Relabel the judged pairs of the training split. The other splits keep the graph's labels.

    Returns the dataset, whose training split now contains each of those pairs; the codes of the
    applied verdicts; and the bags of those pairs, labeled with their rejected relations.
    """
    if not (verdicts := store.read_verdicts()):
        return alignment.dataset, [], None
    bags = _find_judged_training_bags(alignment, store, config)
    labels, entity_ids = bags.to_multi_hot(), bags.entities["id"].to_pylist()
    is_rejected = np.zeros_like(labels)
    applied_codes = []
    for bag, relation in np.ndindex(labels.shape):
        head, tail = (entity_ids[entity] for entity in bags.pairs[bag])
        code = compute_fact_code(head, bags.relations[relation], tail)
        if (is_accepted := verdicts.get(code)) is not None:
            labels[bag, relation], is_rejected[bag, relation] = is_accepted, not is_accepted
            applied_codes.append(code)
    if not applied_codes:
        return alignment.dataset, [], None
    bags = replace(bags, rows=bags.rows.truncate_rows(config.max_sentences))
    train = alignment.dataset.train
    train = train.select_bags(~_match_pairs(train, bags.pair_entity_hashes))
    train = train.concatenate(bags.set_multi_hot(labels))
    return replace(alignment.dataset, train=train), applied_codes, bags.set_multi_hot(is_rejected)


def read_training_verdicts(
    store: VerdictStore, graph: Graph, config: AlignmentConfig
) -> TrainingVerdicts:
    """Return the verdicts on the pairs of the training split, whether or not they share a bag."""
    verdicts = store.read_verdicts()
    triples = (
        [[fact[role] for role in TRIPLE] for fact in store.read_judged_facts()] if verdicts else []
    )
    hashes = hash_entity_ids([end for triple in triples for end in triple[::2]]).reshape(-1, 2)
    facts = build_facts(hashes, graph.find_relations(tuple(triple[1] for triple in triples)))
    is_training = assign_splits(hash_unordered_pairs(hashes), config) == TRAIN
    indices = np.flatnonzero(is_training & (facts["relation"] >= 0))
    codes = [compute_fact_code(*triples[index]) for index in indices]
    return TrainingVerdicts(
        facts[indices], np.array([verdicts[code] for code in codes], bool), codes
    )


def _find_judged_training_bags(
    alignment: Alignment, store: VerdictStore, config: AlignmentConfig
) -> Bags:
    """Return the bags of the judged ordered pairs in the training split, labeled by the graph."""
    entity_ids = [fact[role] for fact in store.read_judged_facts() for role in ("head", "tail")]
    entity_hashes = hash_entity_ids(entity_ids).reshape(-1, 2)
    is_training = assign_splits(hash_unordered_pairs(entity_hashes), config) == TRAIN
    entity_hashes = entity_hashes[is_training]
    bags = alignment.pairs.lookup_bags(sort_unique(hash_unordered_pairs(entity_hashes)))
    return alignment.assign_labels(bags.select_bags(_match_pairs(bags, entity_hashes)))


def _match_pairs(bags: Bags, entity_hashes: Array) -> Array:
    """Return a mask of the `bags` whose ordered pair is a row of `entity_hashes` [pairs, 2]."""
    pair_hashes = sort_unique(hash_ordered_pairs(entity_hashes))
    return is_in_sorted(pair_hashes, hash_ordered_pairs(bags.pair_entity_hashes))
