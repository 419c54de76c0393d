"""The layouts of Lin et al. 2016 and NYT-H."""

import json

import pytest

import factloom
from factloom.errors import InputError
from factloom.io.datasets.splits import read_bags, read_dataset, read_instances
from factloom.io.kg.tables import read_graph
from tests.support.factories import TINY_CONFIG, write_jsonl
from tests.support.files import make_nyt_h_record, read_labeled_pairs, write_file


@pytest.mark.parametrize(
    "ending", [" ###END###\n", "\t###END###\r\n", " ###END### \n", "\n", " ###END###"]
)
@pytest.mark.parametrize("separator", ["\t", " "])
def test_read_lin_any_separator_and_terminator_gives_the_same_instance(tmp_path, separator, ending):
    ending = ending if separator == "\t" or "#" in ending else " ###END###\n"
    text = "york -lrb- in new_york \\/ usa -rrb- and far off , ann_lee of york"
    line = separator.join(["m.01", "m.02", "ann_lee", "york", "/people/born", text]) + ending
    [first, second] = read_instances(write_file(tmp_path / "train.txt", line * 2))
    assert first == second
    assert first.text == "york ( in new york / usa ) and far off , ann lee of york"
    assert (first.head, first.tail) == (("m.01", "ann lee", 41, 48), ("m.02", "york", 52, 56))


def test_read_lin_partial_token_matches_and_absent_name_is_skipped(tmp_path, caplog):
    lines = [
        "a\tb\tann\trome\tNA\tann saw rome-born bo",
        "a\tc\tann\toslo\tNA\tann left",
        "a\tb\tann",
    ]
    assert read_labeled_pairs(write_file(tmp_path / "x.txt", "\n".join(lines[:2]))) == [
        ("ann", "rome", "NA")
    ]
    assert "skipped 1 rows" in caplog.text and "line 2" in caplog.text
    with pytest.raises(InputError, match=r"line 2: .* 2 of 4 rows"):
        read_bags(write_file(tmp_path / "x.txt", "\n".join(lines[:2] * 2)))
    with pytest.raises(InputError, match="line 3: not a row"):
        read_bags(write_file(tmp_path / "x.txt", "\n".join(lines)))


def test_read_nyt_h_directory_trains_and_evaluates_by_its_protocol(toy_dataset, tmp_path):
    def write_split(name, rows, is_positive, verdict="unk"):
        rows = [row for row in rows if (row["relation"] != "NA") == is_positive]
        records = [make_nyt_h_record(row, row["h"]["id"] + row["t"]["id"], verdict) for row in rows]
        return write_jsonl(tmp_path / "data" / f"{name}.json", records)

    write_split("train_nonna", toy_dataset.rows["train"], True)
    write_split("na_train", toy_dataset.rows["train"], False)
    write_split("na_rest", toy_dataset.rows["test"], False)
    write_split("dev", toy_dataset.rows["valid"], True)
    test = write_split("test", toy_dataset.rows["test"], True, "yes")
    assert len(read_dataset(tmp_path / "data").train.rows.values) == len(toy_dataset.rows["train"])
    graph = read_graph([test])
    assert not len(graph.triples) and graph.entities["types"][0].as_py() == ["/a", "/a/b"]

    model = factloom.train(
        tmp_path / "data", tmp_path / "m", model="pcnn-att", epochs=8, config=TINY_CONFIG
    )
    mislabeled = [
        row | {"relation": "born_in"} for row in toy_dataset.rows["test"] if row["relation"] == "NA"
    ]
    with test.open("a") as file:  # distant labels that an annotator would reject
        file.writelines(
            json.dumps(make_nyt_h_record(row, index, "no")) + "\n"
            for index, row in enumerate(mislabeled)
        )
    metrics = factloom.evaluate(model, test, protocol="nyt-h")
    for track in ("bag2bag", "bag2sent"):
        assert metrics[track]["magt"]["macro_f1"] > 0.95
        assert 0.5 < metrics[track]["dsgt"]["macro_recall"] < 0.75
    assert metrics["bag2bag"]["manual"]["p@100"] > 0.5
