"""Label statistics of a corpus's pairs. Their size is bounded by the graph, not by the corpus."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from factloom.config.schema import AlignmentConfig
from factloom.data.bags import Bags
from factloom.kg.graph import Graph
from factloom.linking.mentions import NEW_ENTITY_PREFIX
from factloom.supervision.labels import label_bags
from factloom.supervision.pairs import PairDataset
from factloom.supervision.splits import TEST, assign_splits
from factloom.utils.arrays import Array, is_in_sorted, sort_unique
from factloom.utils.hashing import hash_ordered_pairs

# `key` is the hash of the unordered pair, and `bag` is the hash of the ordered pair.
FACT = np.dtype([("key", "u8"), ("bag", "u8"), ("relation", "i4")])


@dataclass(frozen=True)
class LabelStatistics:
    facts: Array  # FACT records, with the graph's relation indices
    linked_pair_hashes: Array  # sorted, of the pairs that a triple or a type connects
    pair_count: int  # of the labelable bags
    test_pair_count: int
    test_row_count: int

    @classmethod
    def compute(
        cls, pairs: PairDataset, graph: Graph, config: AlignmentConfig
    ) -> "LabelStatistics":
        results = pairs.executor.map(
            "Labeling pairs",
            _compute_bucket_statistics,
            pairs.buckets,
            graph=graph,
            linked_hashes=graph.compute_linked_pair_hashes(),
            config=config,
        )
        parts = list(results)
        return cls(
            np.concatenate([part.facts for part in parts]),
            sort_unique(np.concatenate([part.linked_pair_hashes for part in parts])),
            sum(part.pair_count for part in parts),
            sum(part.test_pair_count for part in parts),
            sum(part.test_row_count for part in parts),
        )


def find_labelable_bags(bags: Bags) -> Array:
    """Return a mask of the `bags` that have no entity found only by NER.

    The graph has no facts about such an entity, so its pairs are not valid negatives.
    """
    return ~pc.starts_with(bags.entities["id"], NEW_ENTITY_PREFIX).to_numpy()[bags.pairs].any(1)


def find_test_bags(bags: Bags, config: AlignmentConfig) -> Array:
    """Return a mask of the labelable `bags` in the test split."""
    return find_labelable_bags(bags) & (assign_splits(bags.pair_hashes, config) == TEST)


def _compute_bucket_statistics(
    bags: Bags, graph: Graph, linked_hashes: Array, config: AlignmentConfig
) -> LabelStatistics:
    is_labelable, is_test = find_labelable_bags(bags), find_test_bags(bags, config)
    labels = label_bags(bags, graph).labels
    labels = labels.filter_values(is_labelable[labels.row_ids])
    columns = (
        bags.pair_hashes[labels.row_ids],
        hash_ordered_pairs(bags.pair_entity_hashes[labels.row_ids]),
        labels.values,
    )
    return LabelStatistics(
        facts=np.rec.fromarrays(columns, FACT).view(np.ndarray),
        linked_pair_hashes=bags.pair_hashes[is_in_sorted(linked_hashes, bags.pair_hashes)],
        pair_count=int(is_labelable.sum()),
        test_pair_count=int(is_test.sum()),
        test_row_count=int(bags.rows.sizes[is_test].sum()),
    )
