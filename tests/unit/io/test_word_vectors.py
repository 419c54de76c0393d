"""Word vector files."""

import struct

import pytest

from factloom.errors import InputError
from factloom.io.word_vectors import read_word_vectors
from tests.support.files import write_file


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", "Cat 9 9\ncat 1 2\n. . . 0 0\nDog 3 4\n"),
        ("word2vec.vec.gz", "2 2\ncat 1 2 \nDog 3 4 \n"),
        ("w.bin", b"2 2\ncat " + struct.pack("<2f", 1, 2) + b"\nDog " + struct.pack("<2f", 3, 4)),
    ],
)
def test_read_word_vectors_each_format_gives_the_same_vectors(tmp_path, name, content):
    vectors = read_word_vectors(
        write_file(tmp_path / name, content), {"cat": 1, "dog": 2, "emu": 3}
    )
    assert {index: vector.tolist() for index, vector in vectors.items()} == {1: [1, 2], 2: [3, 4]}


def test_read_word_vectors_short_vector_reports_its_line(tmp_path):
    with pytest.raises(InputError, match="line 2: 1 numbers"):
        read_word_vectors(write_file(tmp_path / "v.txt", "cat 1 2\ndog 3\n"), {"cat": 1})
