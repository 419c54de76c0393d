"""How often the graph knows something about both entities of a pair."""

import numpy as np

from factloom.data.bags import Bags
from factloom.kg.graph import Graph
from factloom.utils.arrays import is_in_sorted, sort_unique


def compute_coverage(bags: Bags, graph: Graph) -> tuple[float | None, float | None]:
    """Return the fractions of related and of other pairs whose entities both have a type or an edge
    to a third entity. A fraction is None if there is no such pair."""
    pairs = graph.find_entities(bags.pair_entity_hashes)
    pair_edge_counts = np.bincount(graph.adjacency.find_arcs(*pairs.T)[0], minlength=len(bags))
    degrees = np.append(graph.adjacency.degree + graph.entity_types.sizes, 0)[pairs]
    is_covered = degrees.min(1) > pair_edge_counts
    related_hashes = sort_unique(bags.pair_hashes[bags.labels.sizes > 0])
    is_related = is_in_sorted(related_hashes, bags.pair_hashes)
    related, others = (
        float(is_covered[mask].mean()) if mask.any() else None for mask in (is_related, ~is_related)
    )
    return related, others
