"""Quoting in CSV and TSV files."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factloom.errors import InputError
from factloom.io.corpus import Document, read_corpus
from tests.support.files import read_texts, read_triples, write_file


def write_tsv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(rows)
    return path


def test_read_corpus_quotation_over_tsv_rows_joins_no_documents(tmp_path):
    path = write_file(
        tmp_path / "c.tsv", 'Speeches\nid\ttext\n1\t"Go.\n\n2\tRun.\n3\tStop."\n4\tEnd.\n'
    )
    assert read_texts(path) == ['"Go.', "Run.", 'Stop."', "End."]
    with pytest.raises(InputError, match="line 2: ambiguous quoting"):
        read_texts(write_file(path, 'id\ttext\n1\t"Go.\n2\tRun.\n3\n4\tStop."\n'))


@given(st.lists(st.lists(st.sampled_from(["a", '"b"', "\tc", ""])).map("\n".join), max_size=4))
def test_read_corpus_quoted_multiline_tsv_round_trips(tmp_path_factory, bodies):
    texts = [f"{index} {body.lstrip()}" for index, body in enumerate(bodies)]
    csv.writer(text := io.StringIO(), delimiter="\t").writerows([("id", "text"), *enumerate(texts)])
    assert (
        read_texts(write_file(tmp_path_factory.getbasetemp() / "m.tsv", text.getvalue())) == texts
    )


@pytest.mark.parametrize("text", ["Title\nMarie Curie was born in Warsaw.", "A\n\nB", "A\nB\nC"])
def test_read_corpus_quoted_tsv_text_before_id_is_one_document(tmp_path, text):
    path = write_tsv(tmp_path / "c.tsv", [["text", "id"], [text, "d1"]])
    assert list(read_corpus(path)) == [Document("d1", text)]


@settings(max_examples=200)
@given(
    columns=st.sampled_from([["text"], ["text", "id"], ["text", "id", "note"]]).flatmap(
        st.permutations
    ),
    cells=st.lists(st.tuples(*[st.text('a ,"\n\r', max_size=6)] * 2), min_size=1, max_size=4),
    tab=st.sampled_from(["", "\t"]),
)
def test_read_corpus_csv_writer_tsv_in_any_column_order_round_trips(
    tmp_path_factory, columns, cells, tab
):
    # A tab is kept out of multi-line records, where it can make every line a complete row.
    records = [
        {
            "id": f"d{index}",
            "text": text + tab * set(text + note).isdisjoint("\r\n") + str(index),
            "note": note,
        }
        for index, (text, note) in enumerate(cells)
    ]
    rows = [columns, *([record[column] for column in columns] for record in records)]
    documents = list(read_corpus(write_tsv(tmp_path_factory.getbasetemp() / "order.tsv", rows)))
    for column in {"id", "text"}.intersection(columns):
        actual = [getattr(document, column) for document in documents]
        assert actual == [record[column] for record in records]


def test_read_graph_unbalanced_tsv_quotes_stay_in_names(tmp_path):
    path = write_file(tmp_path / "g.tsv", '"Weird Al" Yankovic\tborn in\tDowney\n')
    assert read_triples(path) == [('"Weird Al" Yankovic', "born in", "Downey")]


@given(st.lists(st.tuples(*[st.text('ab",;', min_size=1).map("x{}".format)] * 3), min_size=1))
def test_read_graph_quoted_tsv_round_trips(tmp_path_factory, triples):
    csv.writer(text := io.StringIO(), delimiter="\t").writerows([("h", "r", "t"), *triples])
    assert (
        read_triples(write_file(tmp_path_factory.getbasetemp() / "q.tsv", text.getvalue()))
        == triples
    )
