"""Labeling of bags, and selection of relations."""

import pytest

from factloom.errors import FactloomError, InputError
from factloom.io.corpus import Document
from factloom.supervision.labels import label_bags, read_target_relations, select_relations
from factloom.supervision.pairs import build_pair_dataset
from tests.support.factories import collect_all_bags, make_graph
from tests.support.linking import CONFIG


def test_label_bags_pair_with_two_facts_gets_both_labels():
    graph = make_graph([("Ann", "born", "Rome"), ("Ann", "died", "Rome"), ("Bo", "born", "Rome")])
    bags = collect_all_bags(
        build_pair_dataset([Document("d", "Ann and Bo saw Rome.")], graph, CONFIG)
    )
    assert label_bags(bags, graph).labels.sizes.tolist() == [0, 2, 0, 1, 0, 0]


def test_select_relations_rare_relation_is_excluded_with_reason():
    fact_counts, pair_count = {"born": 2, "died": 1}, 6
    selected, excluded = select_relations(fact_counts, pair_count, (), 2)
    assert selected == ("born",)
    assert excluded == {"died": "1 of its facts share a sentence; it needs 2"}
    with pytest.raises(
        FactloomError, match=r"min_examples = 3 examples. The most frequent is born"
    ):
        select_relations(fact_counts, pair_count, (), 3)


def test_read_target_relations_by_id_or_name_returns_ids(tmp_path):
    graph = make_graph([("a", "http://x.org/born_in", "b"), ("a", "P17", "b")])
    (path := tmp_path / "targets.txt").write_text("# targets\nBorn in\n\np17\n")
    assert read_target_relations(path, graph) == ("P17", "http://x.org/born_in")
    path.write_text("P17\nP177\n")
    with pytest.raises(InputError, match=r"line 2: .* no relation 'P177'. Closest matches: P17"):
        read_target_relations(path, graph)
