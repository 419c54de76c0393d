"""The statistics that a run's report shows in addition to the run's metrics."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from factloom.data.bags import Bags
from factloom.linking.display_names import DisplayNames
from factloom.metrics.ranking import LabeledScores
from factloom.supervision.pairs import PairDataset
from factloom.utils.arrays import Array, compute_segment_positions, sort_unique_rows

MAX_NAMES = 15
MAX_ENTITIES_PER_PARTITION = 2000  # Only the most mentioned entities have their names counted.
MAX_FACTS = 12
MAX_FACTS_PER_RELATION = 3
MAX_SCANNED_FACTS = 100_000
RELIABILITY_BIN_COUNT = 10


def count_frequent_names(pairs: PairDataset) -> dict[str, list[dict[str, Any]]]:
    """Return the most frequent surface forms of the mentions in `pairs`.

    Those that equal the entity's display name are under "names", and the others under "aliases".
    """
    counts: Counter[tuple[str, str, str]] = Counter()
    for partition_counts in pairs.executor.map(
        "Listing names", _count_surface_forms, pairs.partitions, names=pairs.corpus.display_names
    ):
        counts.update(partition_counts)
    rows_by_kind: dict[str, list[dict[str, Any]]] = {"names": [], "aliases": []}
    for (text, entity_id, name), count in counts.most_common():
        kind = "names" if text.casefold() == name.casefold() else "aliases"
        rows_by_kind[kind].append({"id": entity_id, "name": name, "text": text, "count": count})
    return {kind: rows[:MAX_NAMES] for kind, rows in rows_by_kind.items()}


def _count_surface_forms(bags: Bags, names: DisplayNames) -> Counter[tuple[str, str, str]]:
    """Count the mentions in one partition by (surface form, entity id, display name)."""
    # Each pair occurs in both directions, so the heads cover all mentions.
    heads = bags.pairs[bags.rows.row_ids, :1]
    mentions = sort_unique_rows(np.hstack([bags.rows.values[:, :3], heads]))
    entities = mentions[:, 3]
    frequent = np.argsort(-np.bincount(entities), kind="stable")[:MAX_ENTITIES_PER_PARTITION]
    texts = bags.sentences["text"].to_pylist()
    ids, display_names = (column.to_pylist() for column in names.apply_names(bags.entities).columns)
    return Counter(
        (texts[sentence][start:end], ids[entity], display_names[entity])
        for sentence, start, end, entity in mentions[np.isin(entities, frequent)].tolist()
    )


def compute_reliability_bins(labeled_scores: LabeledScores) -> tuple[Array, Array]:
    """Return the mean score and the fraction of positive labels in each non-empty score bin."""
    scores = labeled_scores.scores.ravel()
    bins = (scores * RELIABILITY_BIN_COUNT).astype(int).clip(max=RELIABILITY_BIN_COUNT - 1)
    sizes = np.bincount(bins)
    score_sums = np.bincount(bins, scores)
    positive_counts = np.bincount(bins, labeled_scores.labels.ravel())
    mask = sizes > 0
    return score_sums[mask] / sizes[mask], positive_counts[mask] / sizes[mask]


def select_top_facts(facts: pa.Table) -> list[dict[str, Any]]:
    """Return the first `MAX_FACTS` facts, with at most `MAX_FACTS_PER_RELATION` per relation."""
    facts = facts[:MAX_SCANNED_FACTS]
    relations = facts["relation"].combine_chunks().dictionary_encode().indices.to_numpy()
    order = np.argsort(relations, kind="stable")
    rows = np.sort(order[compute_segment_positions(relations[order]) < MAX_FACTS_PER_RELATION])
    return facts.take(rows[:MAX_FACTS]).to_pylist()
