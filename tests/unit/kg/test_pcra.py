"""Path weights for PTransE."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given

from factloom.kg.pcra import compute_path_reliabilities
from tests.support.factories import make_graph, triple_lists
from tests.support.paths import enumerate_paths, list_arcs


@given(triple_lists)
def test_path_reliabilities_random_graph_match_definition(triples):
    graph = make_graph(triples)
    arcs = list_arcs(graph)
    if not arcs:
        return
    fanout = Counter((source, relation) for source, relation, _ in arcs)
    resource, walks = defaultdict(Counter), defaultdict(list)
    for head in range(graph.entity_count):
        for tail in range(graph.entity_count):
            steps = [((r, -1), 1 / fanout[h, r]) for h, r, t in arcs if (h, t) == (head, tail)]
            steps += [
                ((a, b), amount) for (a, _, b), amount in enumerate_paths(arcs, head, tail).items()
            ]
            for sequence, amount in steps:
                resource[head, tail][sequence] += amount
                walks[sequence].append((head, tail))
    expected = {}
    for h, r, t in arcs:
        for sequence, amount in resource[h, t].items():
            reliability = amount / resource[h, t].total()
            confidence = np.mean([(a, r, b) in arcs for a, b in walks[sequence]])
            if reliability > 0.01 and sequence != (r, -1):
                expected[h, r, t, *sequence] = reliability * (0.99 * confidence + 0.01)

    actual, adjacency = compute_path_reliabilities(graph), graph.adjacency
    rows = np.column_stack(
        [
            adjacency.source[actual.arc],
            adjacency.relation[actual.arc],
            adjacency.target[actual.arc],
            actual.steps,
        ]
    )
    assert dict(zip(map(tuple, rows.tolist()), actual.weight, strict=True)) == pytest.approx(
        expected
    )
