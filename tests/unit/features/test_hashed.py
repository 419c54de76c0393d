import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.config.schema import resolve_config
from factloom.features.hashed import MIN_HUB_DEGREE, HashedFeatures
from factloom.kg.paths import PathFinder
from factloom.nn.architecture import Architecture
from factloom.nn.heads.fusion import FusionHead
from tests.support.factories import NODES, hash_pairs, make_graph, triple_lists


def extract_features(graph, pairs, kinds, max_edges=0):
    entities = graph.find_entities(hash_pairs(*pairs))
    return HashedFeatures(PathFinder(graph), max_edges).extract_features(entities, kinds)


def count_reached_thresholds(items):
    return sum(items.count(item) >= threshold for item in {*items} for threshold in (1, 2, 4, 16))


@given(triple_lists, st.sampled_from(NODES), st.sampled_from(NODES))
def test_hashed_feature_counts_match_brute_force(triples, head, tail):
    arcs = {(source, relation, target) for source, relation, target in triples if source != target}
    arcs |= {(target, "~" + relation, source) for source, relation, target in arcs}
    sources = [source for source, _, _ in arcs]
    paths = [
        (first, middle, second)
        for source, first, middle in arcs
        for start, second, target in arcs
        if (source, middle, target) == (head, start, tail) and head != tail
    ]
    expected = []
    for entity, partner in ((head, tail), (tail, head)):
        relations = [
            relation for source, relation, target in arcs if source == entity and target != partner
        ]
        expected.append(count_reached_thresholds(relations) + bool(relations))
    degree_features = {
        (first, int(math.log2(sources.count(middle)) / 2), second)
        for first, middle, second in paths
    }
    count_features = count_reached_thresholds([path[::2] for path in paths])
    expected.append(count_features + len(degree_features) + 2 * bool(paths))
    features = extract_features(make_graph(triples), [(head, tail)], FusionHead.hashed_kinds)
    assert features.sizes.tolist() == expected
    assert len(np.unique(features.values)) == sum(expected)


@pytest.mark.parametrize("kind", sorted(FusionHead.hashed_kinds))
def test_disabled_kind_removes_its_features(kind):
    graph = make_graph([("a", "p", "m"), ("m", "q", "b")], [{"id": "a", "types": ["thing"]}])
    config = resolve_config({"model": "fast", "background": {kind: False}})
    kinds = Architecture.from_config(config).features.kinds
    expected = {"types": [2, 2, 4], "relations": [1, 0, 4], "paths": [3, 2, 0]}
    assert extract_features(graph, [("a", "b")], kinds).sizes.tolist() == expected[kind]


@pytest.mark.parametrize(
    ("hub_degree", "max_edges", "expected_count"),
    [(MIN_HUB_DEGREE, 1, 1), (MIN_HUB_DEGREE - 1, 1, 0), (MIN_HUB_DEGREE, 0, 0)],
)
def test_edge_to_hub_is_a_feature_unless_hub_is_the_partner(hub_degree, max_edges, expected_count):
    triples = [(f"x{index}", "p", "hub") for index in range(hub_degree - 1)]
    graph = make_graph([*triples, ("a", "p", "hub"), ("a", "q", "b")])
    with_hubs, without_hubs = (
        extract_features(graph, [("a", "b"), ("a", "hub")], {"relations"}, limit).sizes
        for limit in (max_edges, 0)
    )
    assert (with_hubs - without_hubs).tolist() == [expected_count, 0, 0, 0, 0, 0]
