"""Workbooks as corpora and graphs."""

import openpyxl
import pytest

from factloom.errors import InputError
from factloom.io.kg.tables import read_graph
from factloom.kg.build import build_graph
from tests.support.files import read_texts, write_file, write_workbook


def test_read_corpus_hidden_sheets_are_skipped_with_a_count(tmp_path, caplog):
    path = write_workbook(tmp_path / "c.xlsx", New=[["text"], ["One."]], Old=[["text"], ["Two."]])
    workbook = openpyxl.load_workbook(path)
    workbook["Old"].sheet_state = "hidden"
    workbook.save(path)
    assert read_texts(path) == ["One."]
    assert "skipped 1 hidden sheets, such as 'Old'" in caplog.text


def test_read_graph_workbook_is_read_like_a_directory(tmp_path, caplog):
    write_workbook(
        tmp_path / "graph.xlsx",
        Notes=[["Made on Monday"]],
        Facts=[[], [None, 7, "P1", "007"]],
        Entities=[["ID", "Name", "Aliases"], [7, "Ann", "Annie; [A]nn"], ["007", "Bond"]],
        relations=[["id", "name"], ["P1", "knows"]],
    )
    write_file(tmp_path / "~$graph.xlsx", "held while the workbook is open")
    graph = build_graph(read_graph([tmp_path]))
    assert graph.entities.select(["id", "name", "aliases"]).to_pylist() == [
        {"id": "007", "name": "Bond", "aliases": []},
        {"id": "7", "name": "Ann", "aliases": ["Annie", "[A]nn"]},
    ]
    assert graph.triples.tolist() == [[1, 0, 0]]
    assert graph.relations["name"].to_pylist() == ["knows"]
    assert "skipped the sheet 'Notes'" in caplog.text


def test_read_graph_invalid_workbook_row_reports_its_sheet(tmp_path):
    path = write_workbook(
        tmp_path / "g.xlsx", Facts=[[], ["head", "relation", "tail"], ["a", None, "b"]]
    )
    with pytest.raises(InputError, match="sheet 'Facts', row 3: the relation is empty"):
        read_graph([path])
