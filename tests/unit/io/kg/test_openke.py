"""OpenKE's layout."""

import pytest

from factloom.errors import InputError
from factloom.io.kg.tables import read_graph
from tests.support.files import read_triples, write_file


def test_read_openke_tail_precedes_the_relation(tmp_path):
    write_file(tmp_path / "entity2id.txt", "2\r\nNew York\t0\r\nUSA\t1\r\n")
    write_file(tmp_path / "relation2id.txt", "2\nnear\t0\nin\t1\n")
    write_file(tmp_path / "type_constrain.txt", "2\n0 1 1\n")
    file = write_file(tmp_path / "train2id.txt", "1\n0 1 1\n")
    assert read_triples(tmp_path) == read_triples(file) == [("New York", "in", "USA")]
    for content, message in {
        "1\n0 7 1\n": "line 2: not the listed",
        "2\n0 1 1": "announces 2",
    }.items():
        with pytest.raises(InputError, match=message):
            read_graph([write_file(file, content)])
