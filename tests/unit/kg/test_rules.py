"""Rule mining, tested through the labels that `complete_labels` infers."""

import numpy as np
import pytest

from factloom.io.datasets.splits import read_bags
from factloom.training.augmentation.label_completion import complete_labels
from tests.support.factories import hash_pairs, make_graph, make_instance, write_jsonl

TOWNS = range(120)
# Towns are in counties, and counties in countries. Every tenth town also has the transitive edge.
LOCATION_TRIPLES = [
    *((f"town{i}", "in", f"county{i % 30}") for i in TOWNS),
    *((f"county{i}", "in", f"land{i % 3}") for i in range(30)),
    *((f"town{i}", "in", f"land{i % 3}") for i in TOWNS[::10]),
    *((f"town{i}", "country", f"land{i % 3}") for i in TOWNS),
]
PERSON_TRIPLES = [
    *((f"a{i}", "spouse", f"b{i}") for i in range(40)),
    *((f"b{i}", "spouse", f"a{i}") for i in range(30)),
    *((f"a{i}", "parent", f"a{i + 1}") for i in range(40)),
    *((f"firm{i}", "owner", f"a{i % 40}") for i in range(400)),
    *((f"firm{i}", "chair", f"a{i}") for i in range(20)),
]


@pytest.fixture
def infer_label(tmp_path):
    """A function that returns the completed label of an NA bag, for a graph of `triples`."""

    def compute_label(head, relation, tail, triples, extra_facts=()):
        facts = [(head, "NA", tail), ("x", relation, "y"), *extra_facts]
        rows = [make_instance(*fact, "{h} and {t}") for fact in facts]
        bags = read_bags(write_jsonl(tmp_path / "b.jsonl", rows))
        [bag] = np.flatnonzero((bags.pair_entity_hashes == hash_pairs((head, tail))).all(1))
        return complete_labels(bags, make_graph(triples))[bag, bags.relations.index(relation)]

    return compute_label


def test_rules_hierarchy_infers_only_ancestors(infer_label):
    assert infer_label("town1", "in", "land1", LOCATION_TRIPLES[:162]) == 1
    assert (
        infer_label("land1", "in", "town1", LOCATION_TRIPLES)
        == infer_label("town1", "in", "land2", LOCATION_TRIPLES)
        == 0
    )


def test_rules_chain_without_transitive_edges_infers_nothing(infer_label):
    assert infer_label("a1", "parent", "a3", PERSON_TRIPLES) == 0


def test_rules_special_case_of_hierarchy_implies_hierarchy(infer_label):
    triples = [*LOCATION_TRIPLES, ("island", "country", "land0")]
    assert infer_label("island", "in", "land0", triples) > 0.9
    assert infer_label("town1", "country", "county1", triples) == 0


def test_rules_symmetric_relation_infers_reverse(infer_label):
    assert infer_label("b35", "spouse", "a35", PERSON_TRIPLES) > 0.9
    assert infer_label("a2", "parent", "a1", PERSON_TRIPLES) == 0


def test_rules_one_to_one_relation_infers_no_second_value(infer_label):
    cities = [(f"city{i}", "in", f"land{i % 20}") for i in range(80)]
    capitals = [(f"city{i}", "capital_of", f"land{i}") for i in range(20)]
    assert infer_label("city21", "capital_of", "land1", cities + capitals) == 0
    assert infer_label("city1", "in", "land1", cities[:1] + cities[2:] + capitals) > 0.8


def test_rules_low_support_infers_nothing(infer_label):
    assert infer_label("shop", "owner", "a1", [*PERSON_TRIPLES, ("shop", "chair", "a1")]) == 0


def test_rules_unrelated_graph_are_mined_from_labels(infer_label):
    assert infer_label("b35", "spouse", "a35", [("p", "q", "r")], extra_facts=PERSON_TRIPLES) > 0.9
