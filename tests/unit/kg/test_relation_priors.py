"""Graph statistics that make a candidate fact more or less plausible."""

import numpy as np
import pytest
from hypothesis import given

from factloom.kg.relation_priors import RelationPriors
from tests.support.factories import NODES, hash_pairs, make_graph, triple_lists


def test_log_degree_ratios_connected_pair_excludes_direct_edges():
    towns = [(town, "in", "Land") for town in "ABC"]
    graph = make_graph([*towns, ("Land", "has", "A")])
    pairs = graph.find_entities(hash_pairs(("A", "Land"), ("Land", "B"), ("Nowhere", "Land")))
    priors = RelationPriors(graph)
    assert priors.compute_log_degree_ratios(pairs) == pytest.approx(np.log([3, 1 / 4, 5]))
    means = priors.mean_log_degree_ratios[graph.find_relations(("in", "has", "unknown"))]
    assert means == pytest.approx([np.log([5 / 3, 5 / 2, 5 / 2]).mean(), np.log(3 / 5), 0])


def test_unexpected_common_noun_only_proper_name_relations_are_flagged():
    towns = [f"Town{i}" for i in range(30)]
    triples = [
        (town, *predicate) for town in towns for predicate in (("in", "Land"), ("is", "town"))
    ]
    graph = make_graph([*triples, ("Land", "borders", "Sea")])
    pairs = hash_pairs(("town", "Land"), ("Town1", "town"), ("Town1", "Sea"), ("Nowhere", "Land"))
    relations = graph.find_relations(("in", "is", "borders", "unknown"))
    is_unexpected = RelationPriors(graph).has_unexpected_common_noun(
        graph.find_entities(pairs), relations
    )
    assert np.argwhere(is_unexpected).tolist() == [[0, 0], [0, 1], [1, 0]]


@given(triple_lists)
def test_has_existing_value_random_graph_matches_reference(triples):
    graph, triples = make_graph(triples), {triple for triple in triples if triple[0] != triple[2]}
    pairs, relations = [(a, b) for a in [*NODES, "new"] for b in NODES], tuple("pqrz")

    def has_value(head, tail, relation):
        heads, tails = (
            {triple[column] for triple in triples if triple[1] == relation} for column in (0, 2)
        )
        return tail in tails if len(tails) > len(heads) else head in heads

    actual = RelationPriors(graph).has_existing_value(
        graph.find_entities(hash_pairs(*pairs)), graph.find_relations(relations)
    )
    assert actual.tolist() == [[has_value(*pair, r) for r in relations] for pair in pairs]
