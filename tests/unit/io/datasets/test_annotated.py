"""PubTator and DocRED files."""

import json
import random

import pytest

import factloom
from factloom.errors import InputError
from factloom.io.corpus import read_corpus
from factloom.io.datasets.splits import read_bags
from factloom.io.kg.tables import read_graph
from factloom.kg.build import build_graph
from tests.support.factories import TEMPLATES, TINY_CONFIG
from tests.support.files import DOCRED, PUBTATOR, read_labeled_pairs, read_triples, write_file


def test_read_docred_file_serves_as_bags_corpus_and_graph(tmp_path, caplog):
    file = write_file(tmp_path / "dev.json", json.dumps([DOCRED]))
    assert read_labeled_pairs(file) == [
        ("Ada Quill", "Oslo", "NA"),
        ("Oslo", "Ada Quill", "NA"),
        ("Norway", "Quill", "NA"),
        ("Quill", "Norway", "P27"),
    ]
    assert "skipped 1 facts" in caplog.text
    [document] = read_corpus(file)
    assert [document.text[start:end] for start, end, _ in document.mentions] == [
        "Ada Quill",
        "Oslo",
        "Norway",
        "Quill",
    ]
    assert read_triples(file) == [("Ada#0", "P27", "Ada#2"), ("Ada#1", "P17", "Ada#2")]
    with pytest.raises(InputError, match="document 2: not in DocRED's layout"):
        read_bags(write_file(file, json.dumps([DOCRED, DOCRED | {"sents": [["a"]]}])))


@pytest.mark.parametrize("title", ["Ada", "", None])
def test_read_docred_duplicate_titles_share_no_entity(tmp_path, title):
    file = write_file(tmp_path / "dev.json", json.dumps([DOCRED | {"title": title}] * 2))
    assert len(read_bags(file).entities) == 6


def test_read_pubtator_file_serves_as_bags_corpus_and_graph(tmp_path):
    file = write_file(tmp_path / "x.PubTator.txt", PUBTATOR)
    assert read_labeled_pairs(file) == [("Zorbin", "rash", "CID"), ("rash", "Zorbin", "NA")]
    [document] = read_corpus(file)
    assert [mention.entity for mention in document.mentions] == ["C1", "D1", "C1", "D2", "D3"]
    assert read_triples(file) == [("C1", "CID", "D1"), ("C1", "CID", "D2")]
    names = build_graph(read_graph([file])).entities["name"].to_pylist()
    assert names[:4] == ["Zorbin", "rash", "Head pain", "back pain"]
    with pytest.raises(InputError, match="line 4: 'rash' is given, but its offsets cover 's ra'"):
        read_bags(write_file(file, PUBTATOR.replace("14\t18", "12\t16")))


def test_run_pubtator_file_as_corpus_and_graph_finds_withheld_facts(tmp_path):
    rng, lines, withheld = random.Random(0), [], set()
    pairs = rng.sample([(f"drug{i}", f"ill{j}") for i in range(40) for j in range(40)], 600)
    for number, (head, tail) in enumerate(pairs):
        text = TEMPLATES["NA" if number % 2 else "works_in"][0].format(h=head, t=tail)
        lines.append(f"{number}|t|{text}")
        for name in (head, tail):
            start = text.index(name)
            fields = number, start, start + len(name), name, name[0], name.upper()
            lines.append("\t".join(map(str, fields)))
        if number % 20 == 0:
            withheld.add((head.upper(), tail.upper()))
        elif number % 2 == 0:
            lines.append(f"{number}\tCID\t{head.upper()}\t{tail.upper()}")
    file = write_file(tmp_path / "all.txt", "\n".join(lines))
    facts = factloom.run(
        file, file, tmp_path / "out", epochs=5, config=TINY_CONFIG
    ).facts.to_pylist()
    assert {(fact["head"], fact["tail"]) for fact in facts} == withheld
