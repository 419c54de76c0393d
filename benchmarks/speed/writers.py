"""Writers of the formats that factloom only reads, for the benchmark of the readers."""

import json
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa

from benchmarks.measurement import Row

VECTOR_SIZE = 50


def _iterate_tuples(table: pa.Table) -> Iterable[tuple]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def _write_lines(lines: Iterable[str], path: Path) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")


def write_workbook(table: pa.Table, path: Path) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in (table.column_names, *_iterate_tuples(table)):
        sheet.append(row)
    workbook.save(path)


def write_text_files(texts: pa.Table, directory: Path) -> None:
    directory.mkdir()
    for index, (text,) in enumerate(_iterate_tuples(texts)):
        (directory / f"{index}.txt").write_text(text, "utf-8")


def write_rdf(triples: pa.Table, path: Path) -> None:
    _write_lines(("<x:{}> <x:{}> <x:{}> .".format(*row) for row in _iterate_tuples(triples)), path)


def write_openke(triples: pa.Table, directory: Path) -> None:
    directory.mkdir()
    entities, relations = {}, {}
    lines = [
        f"{entities.setdefault(head, len(entities))} {entities.setdefault(tail, len(entities))} "
        f"{relations.setdefault(relation, len(relations))}"
        for head, relation, tail in _iterate_tuples(triples)
    ]
    _write_lines(lines, directory / "train2id.txt")
    for kind, indices in {"entity": entities, "relation": relations}.items():
        lines = [f"{name}\t{index}" for name, index in indices.items()]
        _write_lines(lines, directory / f"{kind}2id.txt")


def write_reside(triples: pa.Table, path: Path) -> None:
    """Write each triple as an entity, with its relation as the type."""
    types = {"/".join(triple): [triple[1]] for triple in _iterate_tuples(triples)}
    _write_lines([json.dumps(types)], path)


def write_lin(rows: pa.Table, path: Path) -> None:
    def format_row(row: Row) -> str:
        head, tail = row["h"], row["t"]
        cells = head["id"], tail["id"], head["name"], tail["name"], row["relation"], row["text"]
        return "\t".join(" ".join(cell.split()) for cell in cells)

    _write_lines(map(format_row, rows.to_pylist()), path)


def write_nyt_h(rows: pa.Table, path: Path) -> None:
    def format_row(row: Row) -> str:
        head, tail = ({"guid": row[side]["id"], "word": row[side]["name"]} for side in "ht")
        record = {"head": head, "tail": tail, "relation": row["relation"], "sentence": row["text"]}
        return json.dumps(record)

    _write_lines(map(format_row, rows.to_pylist()), path)


def write_pubtator(rows: pa.Table, path: Path) -> None:
    """Write each row as a document."""

    def generate_lines() -> Iterator[str]:
        for index, row in enumerate(rows.to_pylist()):
            text = "".join(" " if character.isspace() else character for character in row["text"])
            yield f"{index}|t|{text}"
            for side in "ht":
                start, end = row[side]["pos"]
                yield f"{index}\t{start}\t{end}\t{text[start:end]}\tThing\t{row[side]['id']}"
            yield f"{index}\t{row['relation']}\t{row['h']['id']}\t{row['t']['id']}\n"

    _write_lines(generate_lines(), path)


def write_docred(rows: pa.Table, path: Path) -> None:
    """Write each row as a document."""

    def build_document(index: int, row: Row) -> Row:
        offsets = sorted({0, *row["h"]["pos"], *row["t"]["pos"], len(row["text"])})
        segments = [row["text"][start:end].split() for start, end in pairwise(offsets)]
        token_indices = dict(zip(offsets, accumulate(map(len, segments), initial=0), strict=True))
        spans = ([token_indices[offset] for offset in row[side]["pos"]] for side in "ht")
        return {
            "title": str(index),
            "sents": [[token for segment in segments for token in segment]],
            "vertexSet": [[{"sent_id": 0, "pos": span}] for span in spans],
            "labels": [{"h": 0, "r": row["relation"], "t": 1}],
        }

    documents = [build_document(index, row) for index, row in enumerate(rows.to_pylist())]
    _write_lines([json.dumps(documents)], path)


def write_word_vectors(words: pa.Table, path: Path) -> None:
    """Write random vectors in word2vec's format: binary if `path` ends in .bin, or else text."""
    vectors = np.random.default_rng(0).random((len(words), VECTOR_SIZE), np.float32)
    template = b" ".join([b"%.5f"] * VECTOR_SIZE)
    with path.open("wb") as file:
        file.write(f"{len(words)} {VECTOR_SIZE}\n".encode())
        for (word,), vector in zip(_iterate_tuples(words), vectors, strict=True):
            values = vector.tobytes() if path.suffix == ".bin" else template % (*vector.tolist(),)
            file.write(b"%s %s\n" % (word.encode(), values))
