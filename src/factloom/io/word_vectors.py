"""Reader for word vectors in word2vec (text or binary) and GloVe format."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from factloom.errors import InputError
from factloom.io.files import READ_ERRORS, build_read_error, get_extension, open_bytes, read_lines
from factloom.utils.arrays import Array


def read_word_vectors(path: Path, vocabulary: Mapping[str, int]) -> dict[int, Array]:
    """Return the vectors of the lowercase words in `vocabulary`, keyed by their index.

    Entries match in any case, and a lowercase entry takes precedence.
    """
    vectors: dict[int, Array] = {}
    is_binary = get_extension(path) == ".bin"
    for number, word, values in (
        _read_binary_entries(path) if is_binary else _read_text_entries(path)
    ):
        index = vocabulary.get(word.lower())
        if index is None or (index in vectors and word != word.lower()):
            continue
        try:
            vectors[index] = np.asarray_chkfinite(values, np.float32)
        except ValueError:
            problem = f"the vector of {word!r} is not all finite numbers. Correct or delete it."
            raise InputError(path, problem, number, "entry" if is_binary else "line") from None
    if not vectors:
        raise InputError(path, "has no word of the training text. Check its language and format.")
    return vectors


def _read_text_entries(path: Path) -> Iterator[tuple[int, str, list[str] | Array]]:
    dimension = 0
    for line_number, line in enumerate(read_lines(path), 1):
        fields = line.rstrip().replace("\t", " ").split(" ")
        if not line.strip() or (
            line_number == 1 and all(map(str.isdigit, fields)) and len(fields) <= 2
        ):
            continue  # word2vec starts with the word count and the dimension
        dimension = dimension or len(fields) - 1
        if not 0 < dimension < len(fields):
            problem = f"{len(fields) - 1} numbers. Give every word a vector of the same dimension."
            raise InputError(path, problem, line_number)
        yield (
            line_number,
            " ".join(fields[:-dimension]),
            fields[-dimension:],
        )  # a word may hold spaces


def _read_binary_entries(path: Path) -> Iterator[tuple[int, str, list[str] | Array]]:
    try:
        with open_bytes(path) as file:
            word_count, dimension = map(int, file.readline(100).split())
            for number in range(1, word_count + 1):
                word = b"".join(iter(lambda: file.read(1) or b" ", b" "))
                vector = np.frombuffer(file.read(4 * dimension), "<f4", dimension)
                yield number, word.decode(errors="replace").strip(), vector
    except (ValueError, OverflowError, MemoryError, *READ_ERRORS) as error:
        raise build_read_error(path, error) from None
