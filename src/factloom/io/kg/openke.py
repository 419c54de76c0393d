"""Reader for OpenKE's layout: numbered triples, and the lists that map numbers to names."""

import re
from collections.abc import Iterator
from pathlib import Path

from factloom.errors import InputError
from factloom.io.files import get_base_name, read_lines
from factloom.io.normalization import normalize_name

OPENKE_TRIPLE_FILES = ("train2id", "valid2id", "test2id", "triple2id")
OPENKE_AUXILIARY_FILES = (
    "entity2id",
    "relation2id",
    "type_constrain",
    "test2id_all",
    "1-1",
    "1-n",
    "n-1",
    "n-n",
)


def read_openke(path: Path) -> list[list[str]]:
    """Return the head, relation and tail columns. The file's order is head, tail, relation."""
    files = {get_base_name(file): file for file in path.parent.iterdir()}
    if missing := {"entity2id", "relation2id"} - files.keys():
        raise InputError(path, f"its numbers need {min(missing)}.txt. Put that beside it.")
    entities, relations = (read_numbering(files[name]) for name in ("entity2id", "relation2id"))
    columns: list[list[str]] = [[], [], []]
    for line_number, line in _read_counted_lines(path):
        try:
            head, tail, relation = line.split()
            triple = entities[head], relations[relation], entities[tail]
        except (KeyError, ValueError):
            problem = "not the listed numbers of a head, a tail and a relation. Correct the row."
            raise InputError(path, problem, line_number) from None
        for column, name in zip(columns, triple, strict=True):
            column.append(name)
    return columns


def read_numbering(path: Path) -> dict[str, str]:
    """Map each number to its name, from lines of a name and a number."""
    names = {}
    for line_number, line in _read_counted_lines(path):
        *name, number = line.rsplit(None, 1)
        if not name or not number.isdecimal() or number in names:
            raise InputError(path, "not a name and a new number. Correct the row.", line_number)
        names[number] = normalize_name(name[0])
    return names


def _read_counted_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Return the numbered non-blank lines, after checking and removing a leading row count."""
    lines = [
        (line_number, line.strip())
        for line_number, line in enumerate(read_lines(path), 1)
        if line.strip()
    ]
    if lines and re.fullmatch(r"\d{1,18}", lines[0][1]):
        count_line, count = lines.pop(0)
        if int(count) > len(lines):
            problem = f"announces {count} rows, and has {len(lines)}. Copy the file again."
            raise InputError(path, problem, count_line)
    return iter(lines)
