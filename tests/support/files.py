"""Writers, readers and model-written samples for tests of input files."""

import gzip
import unicodedata

import openpyxl
from hypothesis import strategies as st

from factloom.io.corpus import read_corpus
from factloom.io.datasets.splits import read_instances
from factloom.io.kg.tables import read_graph
from factloom.kg.build import build_graph

PUBTATOR = """\
7|t|Zorbin causes rash
7|a|We gave zorbin. Head and back pain followed quelol.
7\t0\t6\tZorbin\tChemical\tC1
7\t14\t18\trash\tDisease\tD1
7\t27\t33\tzorbin\tChemical\tC1
7\t35\t53\tHead and back pain\tDisease\tD2|D3\tHead pain|back pain
7\t63\t69\tquelol\tChemical\t-1
7\tCID\tC1\tD1
7\tCID\tC1\tD2
"""
DOCRED = {
    "title": "Ada",
    "sents": [["Ada", "Quill", "left", "Oslo", "."], ["Norway", "missed", "Quill"]],
    "vertexSet": [
        [
            {"name": "Ada Quill", "sent_id": 0, "pos": [0, 2], "type": "PER"},
            {"name": "Quill", "sent_id": 1, "pos": [2, 3]},
        ],
        [{"name": "Oslo", "sent_id": 0, "pos": [3, 4]}],
        [{"name": "Norway", "sent_id": 1, "pos": [0, 1]}],
    ],
    "labels": [{"h": 0, "r": "P27", "t": 2}, {"h": 1, "r": "P17", "t": 2}],
}
TURTLE_PREFIXES = """@prefix : <http://x.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix wb: <http://wikiba.se/ontology#> .
@prefix e: <http://w.org/entity/> . @prefix direct: <http://w.org/prop/direct/> .
"""
NAMES = st.sampled_from(
    ["007", "NA", "null", "1.0", "Émile Zola", "北京", "a, b; c", 'x "y"', "😀"]
)


def write_file(path, content):
    """Write text or bytes to `path`, gzipped if it ends in `.gz`, and return `path`."""
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def write_workbook(path, **sheets):
    """Write a workbook with one sheet of rows per keyword argument, and return `path`."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for cells in rows:
            sheet.append(cells)
    workbook.save(path)
    return path


def read_triples(path):
    """Return the (head, relation, tail) ids of the graph at `path`."""
    return [tuple(triple.values()) for triple in read_graph([path]).triples.to_pylist()]


def read_labeled_pairs(path):
    """Return each instance's head and tail text, as its offsets select them, and its labels."""
    return [
        (*(text[start:end] for _, _, start, end in (head, tail)), *labels)
        for text, head, tail, labels, *_ in read_instances(path)
    ]


def make_nyt_h_record(record, bag_id, verdict="unk"):
    """Convert an OpenNRE `record` to NYT-H's layout."""
    arguments = {
        role: {"guid": record[key]["id"], "word": record[key]["name"], "type": "/a,/a/b"}
        for role, key in (("head", "h"), ("tail", "t"))
    }
    return {
        "instance_id": 0,
        "bag_id": bag_id,
        "relation": record["relation"],
        "bag_label": verdict,
        "sentence": record["text"],
        **arguments,
    }


def decompose_accents(text):
    return unicodedata.normalize("NFD", text)


def read_texts(path):
    return [document.text for document in read_corpus(path)]


def read_named_triples(*paths, language="en"):
    graph = build_graph(read_graph(paths, language))
    names, relations = graph.entities["name"].to_pylist(), graph.relations["name"].to_pylist()
    return sorted(
        (names[head], relations[relation], names[tail])
        for head, relation, tail in graph.triples.tolist()
    )


def read_entities(*paths, language="en"):
    graph = build_graph(read_graph(paths, language))
    return {
        entity["id"]: [entity["name"], *(entity["aliases"] or ())]
        for entity in graph.entities.to_pylist()
    }
