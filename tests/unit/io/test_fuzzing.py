"""Corrupted files are read, or refused by name. `FUZZ_ROUNDS` sets the rounds per sample."""

import json
import os
import random
import re
import struct

import pytest

from factloom.errors import InputError
from factloom.io.corpus import read_corpus
from factloom.io.datasets.splits import read_bags
from factloom.io.kg.tables import read_graph, read_relation_list, read_tree
from factloom.io.word_vectors import read_word_vectors
from factloom.kg.build import build_graph
from tests.support.factories import make_instance
from tests.support.files import DOCRED, PUBTATOR, make_nyt_h_record

ROUND_COUNT = int(os.environ.get("FUZZ_ROUNDS", 60))
FRAGMENTS = [
    text.encode() for text in [*'\t\n\r,;|"[]{}:\0 é😀_²', "", "-1", "9" * 5000, "1e99", "null"]
]
FRAGMENTS += [b"\xff", b"[]", b"{}", b'""', b"true", b"0", b"\xef\xbb\xbf", b"\\ud800"]
RECORD = make_instance("Ann", "born", "Rome", "{h} of {t}")
TOKEN_RECORD = {
    "token": ["Ann", "Rome"],
    "h": {"pos": [0, 1]},
    "t": {"pos": [1, 2]},
    "relation": "p",
}
LINKED_DOCUMENT = {"id": 1, "text": "Ann left.", "mentions": [{"start": 0, "end": 3, "id": "Q1"}]}


def check_bags(path):
    bags = read_bags(path)
    texts = bags.sentences["text"].to_pylist()
    for sentence, *spans in bags.rows.values.tolist():
        for start, end in (spans[:2], spans[2:]):
            assert 0 <= start < end <= len(texts[sentence])


def check_corpus(path):
    for document in read_corpus(path):
        for start, end, _ in document.mentions or ():
            assert 0 <= start < end <= len(document.text)


def check_graph(path):
    graph = build_graph(read_graph([path]))
    assert all(graph.entities["id"].to_pylist()) and all(graph.relation_ids)


def check_vectors(path):
    assert read_word_vectors(path, {"cat": 1, "dog": 2})


SAMPLES = [
    ("g.csv", 'Title\nhead,relation,tail\n"a, b",p,c\nd,q,e\n', [check_graph]),
    ("g.tsv", "a\tp\tb\nm.01\tq\t/m/01\n", [check_graph, read_relation_list]),
    ("entities.csv", 'id,name,aliases,types\nQ1,Ann,"[""A""]",x|y\n', [check_graph]),
    ("entities.jsonl", json.dumps({"id": "a", "aliases": ["b"], "types": "c"}), [check_graph]),
    ("types.json", json.dumps({"m.01": ["a", "b"], "m.02": []}), [check_graph]),
    ("train2id.txt", "2\n0 1 0\n1 0 0\n", [check_graph]),
    ("gephi.csv", "Source,Target,Type,Label\na,b,Directed,p\n", [check_graph]),
    ("cypher.csv", "a.name,r.kind,b.name\na,p,b\na,owl:sameAs,c\n", [check_graph]),
    ("people.csv", "name:ID(P),aliases:string[],:LABEL\nAnn,A;B,Person\n", [check_graph]),
    ("knows.csv", ":START_ID(P),:END_ID(Q),:TYPE\n1,1,p\n", [check_graph]),
    ("sparql.tsv", '?s\t?p\t?o\n<a:a>\t<a:p>\t<a:b>\n_:c\t<a:q>\t"d"@en\n', [check_graph]),
    ("quotes.tsv", 'id\ttext\n1\t"One.\n2\tTwo."\n', [check_corpus]),
    ("tree.tsv", "child\tparent\na\tb\nb\tc\n", [read_tree]),
    ("c.jsonl", json.dumps(LINKED_DOCUMENT), [check_corpus]),
    (
        "c.tsv",
        f"text\tmentions\nAnn left.\t{json.dumps(LINKED_DOCUMENT['mentions'])}\n",
        [check_corpus],
    ),
    ("b.jsonl", f"{json.dumps(RECORD)}\n{json.dumps(TOKEN_RECORD)}\n", [check_bags]),
    ("lin.txt", "a\tb\tann_lee\trome\tp\t-lrb- ann_lee of rome ###END###\n" * 2, [check_bags]),
    ("nyt-h.json", json.dumps(make_nyt_h_record(RECORD, 1)), [check_bags, check_graph]),
    ("pubtator.txt", PUBTATOR, [check_bags, check_corpus, check_graph]),
    ("docred.json", json.dumps([DOCRED]), [check_bags, check_corpus, check_graph]),
    ("v.txt", "2 2\ncat 1 2\ndog 3 4\n", [check_vectors]),
    ("v.bin", "1 2\ncat " + struct.pack("<2f", 2, 3).decode(), [check_vectors]),
]


def corrupt_bytes(data, rng):
    """Return `data` with a few tokens replaced, inserted, deleted or repeated."""
    parts = re.findall(rng.choice([rb"(?s)\w+|.", rb'(?s)"[^"]*"|\[[^][]*\]|\w+|.']), data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        index = rng.randrange(len(parts))
        fragment = rng.choice(rng.choice([FRAGMENTS, parts]))
        parts[index] = fragment + parts[index] * rng.randrange(2)
    return b"".join(parts[: rng.choice([None] * 9 + [index])])


@pytest.mark.parametrize(("name", "sample", "readers"), SAMPLES, ids=[case[0] for case in SAMPLES])
def test_readers_corrupted_file_is_read_or_refused_by_name(tmp_path, name, sample, readers):
    (tmp_path / "entity2id.txt").write_text("a 0\nb 1\n")
    (tmp_path / "relation2id.txt").write_text("p 0\n")
    (path := tmp_path / name).write_text(sample)
    rng = random.Random(0)
    for read in readers:
        read(path)
    for _ in range(ROUND_COUNT):
        path.write_bytes(corrupt_bytes(sample.encode(), rng))
        try:
            rng.choice(readers)(path)
        except InputError as error:
            assert str(error).startswith(str(path))
        except Exception as error:
            error.add_note(repr(path.read_bytes())[:1000])
            raise
