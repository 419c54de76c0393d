"""Grouping of instances into bags."""

import json

import pytest

from factloom.io.datasets.splits import read_bags, read_dataset
from tests.support.factories import make_graph, make_instance, write_jsonl
from tests.support.files import write_file


def test_build_bags_rows_and_labels_of_a_pair_are_merged(tmp_path):
    tokens = {
        "token": ["In", "Old", "Rome", "Ann", "lived"],
        "h": {"id": "Ann", "pos": [3, 4]},
        "t": {"id": "Rome", "pos": [1, 3]},
        "anno_relation_list": ["lived", "NA"],
    }
    rows = [make_instance("Ann", relation, "Rome", "{h} of {t}") for relation in ("died", "born")]
    bags = read_bags(
        write_jsonl(
            tmp_path / "b.txt", [*rows, make_instance("Rome", "NA", "Ann", "{t} of {h}"), tokens]
        )
    )
    assert bags.relations == ("born", "died", "lived")
    assert bags.to_multi_hot().tolist() == [[True, True, True], [False, False, False]]
    assert bags.rows.sizes.tolist() == [2, 1]
    assert bags.rows.values.tolist() == [[0, 0, 3, 7, 11], [1, 12, 15, 3, 11], [0, 7, 11, 0, 3]]
    assert bags.sentences["text"].to_pylist() == ["Ann of Rome", "In Old Rome Ann lived"]


@pytest.mark.parametrize(
    ("labels", "expected"), [(["Other", "p"], ("p",)), (["Other", "p", "NA"], ("Other", "p"))]
)
def test_build_bags_other_is_na_unless_the_dataset_has_na(tmp_path, labels, expected):
    rows = [
        make_instance("Ann", label, f"Town{index}", "{h} of {t}")
        for index, label in enumerate(labels)
    ]
    assert read_bags(write_jsonl(tmp_path / "train.jsonl", rows)).relations == expected
    write_jsonl(tmp_path / "test.jsonl", rows[:2])
    write_file(
        tmp_path / "rel2id.json", json.dumps({label: index for index, label in enumerate(labels)})
    )
    assert [bags.relations for bags in read_dataset(tmp_path).get_splits().values()] == [
        expected
    ] * 2


def test_build_bags_freebase_id_variants_are_one_entity(tmp_path):
    spellings = ["m.0h085", "/m/0h085", "/guid/9202a8c04000641f8000000000078105"]
    graph = make_graph(
        [(spelling, "p", f"e{index}") for index, spelling in enumerate(spellings[1:])],
        [{"id": "e1", "types": spellings[:1]}],
    )
    bags = read_bags(
        write_file(
            tmp_path / "x.txt",
            "".join(f"{spelling} e0 a b NA a b {spelling} ###END###\n" for spelling in spellings),
        )
    )
    assert (graph.entity_count, len(bags)) == (3, 1)
    assert len(graph.find_facts(graph.find_entities(bags.pair_entity_hashes))[0]) == 1
    assert bags.entities["id"][0].as_py() == "m.0h085"
