"""Two-hop path search and resource allocation."""

import numpy as np
from hypothesis import given

from factloom.kg.paths import PathFinder
from tests.support.factories import NODES, hash_pairs, make_graph, triple_lists
from tests.support.paths import enumerate_paths, list_arcs


@given(triple_lists)
def test_find_top_paths_direct_edges_excluded_matches_reference(triples):
    graph = make_graph(triples)
    pairs = graph.find_entities(hash_pairs(*[(a, b) for a in NODES for b in NODES]))
    top_paths = PathFinder(graph).find_top_paths(pairs, 3)
    for i, (head, tail) in enumerate(pairs.tolist()):
        other_arcs = [arc for arc in list_arcs(graph) if {arc[0], arc[2]} != {head, tail}]
        paths = enumerate_paths(other_arcs, head, tail)
        expected = sorted(paths, key=lambda p: (-paths[p], p[1], p[0], p[2]))[:3]
        assert list(map(tuple, top_paths[np.array([i])].values.tolist())) == expected


def test_compute_resource_branching_path_splits_evenly():
    graph = make_graph([("h", "p", "a"), ("h", "p", "b"), *[("a", "q", tail) for tail in "tuvw"]])
    finder, pairs = PathFinder(graph), graph.find_entities(hash_pairs(("h", "t")))
    [(_, paths)] = finder.search_paths(pairs)
    assert finder.compute_resource(pairs, paths).tolist() == [1 / 8]


def test_search_paths_hub_with_low_degree_partner_does_not_expand_hub():
    spokes = [f"s{i}" for i in range(20_000)]
    graph = make_graph([*[(spoke, "in", "hub") for spoke in spokes], ("x", "near", "s0")])
    pairs = graph.find_entities(hash_pairs(*[("hub", spoke) for spoke in spokes], ("hub", "x")))
    [(_, paths)] = PathFinder(graph).search_paths(pairs)  # all pairs fit in one chunk
    assert paths.pair.tolist() == [len(spokes)]
