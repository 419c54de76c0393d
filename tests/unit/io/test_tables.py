"""Tables in every format, as spreadsheets and editors save them."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.io.corpus import CORPUS_LAYOUT
from factloom.io.kg.tables import read_graph
from factloom.io.tables import read_table
from tests.support.factories import write_jsonl
from tests.support.files import (
    NAMES,
    decompose_accents,
    read_texts,
    read_triples,
    write_file,
    write_workbook,
)

TRIPLES = [("Marie Curie", "born in", "Warsaw"), ("007", "NA", "null")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.tsv", "Marie Curie\tborn in\tWarsaw\n007\tNA\tnull\n"),
        ("g.txt", "Marie\xa0Curie\tborn in\tWarsaw\n007\tNA\tnull"),
        ("g.CSV", "Marie Curie;born in;Warsaw;\n007;NA;null;\n"),
        ("g.csv.gz", "head,relation,tail\nMarie Curie,born in,Warsaw\n007,NA,null\n"),
        (
            "g.csv",
            "\ufeffSubject;Predicate;Object\r\nMarie Curie;born in;Warsaw\r\n007;NA;null\r\n",
        ),
        (
            "g.csv",
            'My graph,,\n\ntail, head, relation\nWarsaw , "Marie Curie", born in\n,,\nnull,007,NA',
        ),
        ("g.csv", "head,relation,tail,source\nMarie Curie,born in,Warsaw,x\n007,NA,null\n"),
        (
            "g.jsonl",
            "\n".join(json.dumps(dict(zip("hrt", triple, strict=True))) for triple in TRIPLES),
        ),
    ],
)
def test_read_graph_saved_table_variants_give_the_same_triples(tmp_path, name, content):
    assert read_triples(write_file(tmp_path / name, content)) == TRIPLES


@given(
    triples=st.lists(st.tuples(NAMES, NAMES, NAMES), min_size=1, max_size=5),
    header=st.sampled_from([("head", "relation", "tail"), ("Subject", "PREDICATE", " Object ID")]),
    order=st.permutations(range(3)),
    title=st.sampled_from([[], [["My graph"], []], [["Saved", "today", ""]]]),
    transform=st.sampled_from(
        [str, decompose_accents, lambda cell: f" {cell.replace(' ', chr(160) + ' ')} "]
    ),
    file_format=st.sampled_from([",", ";", "\t", "xlsx"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_read_graph_any_formatting_mix_gives_the_same_triples(
    tmp_path_factory, triples, header, order, title, transform, file_format, line_end, encoding
):
    header_row, *body = (
        [transform(cells[index]) for index in order] for cells in [header, *triples]
    )
    rows, directory = [*title, header_row, ["", "", ""], *body, []], tmp_path_factory.getbasetemp()
    if file_format == "xlsx":
        path = write_workbook(directory / "formatted.xlsx", Sheet1=rows)
    else:
        csv.writer(text := io.StringIO(), delimiter=file_format, lineterminator=line_end).writerows(
            rows
        )
        path = write_file(directory / "formatted.csv", text.getvalue().encode(encoding))
    assert read_triples(path) == triples


def test_read_graph_concatenated_files_skip_the_repeated_header(tmp_path):
    path = write_file(tmp_path / "g.csv", "\ufeffhead,relation,tail\na,p,b\n" * 2)
    assert read_triples(path) == [("a", "p", "b")] * 2


def test_read_graph_rows_above_header_are_counted_without_the_title(tmp_path, caplog):
    (path := tmp_path / "sorted.csv").write_text(
        "Facts\nann,p,b\nbo,p,c\nhead,relation,tail\nzoe,p,d\n"
    )
    assert len(read_graph([path]).triples) == 1
    assert "skipped 2 rows above the header, which is on line 4" in caplog.text


@pytest.mark.parametrize("extension", ["jsonl", "csv", "tsv", "parquet"])
def test_read_table_long_rows_give_size_bounded_blocks(tmp_path, monkeypatch, extension):
    for module in ("blocks", "tables"):
        monkeypatch.setattr(f"factloom.io.{module}.BLOCK_SIZE", 5_000)
    texts = [f"{index:1000}x".replace(" ", "a") for index in range(50)]
    path = tmp_path / f"c.{extension}"
    if extension == "parquet":
        pq.write_table(pa.table({"text": texts}), path)
    elif extension == "jsonl":
        write_jsonl(path, [{"text": text} for text in texts])
    else:
        write_file(path, "\n".join(["text", *texts]))
    assert max(len(block.line_numbers) for block in read_table(path, CORPUS_LAYOUT)) == 5
    assert read_texts(path) == texts
