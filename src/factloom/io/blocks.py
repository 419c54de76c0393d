"""Row blocks: size-bounded batches of a table's rows, with typed access to their columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from factloom.errors import InputError
from factloom.io.files import parse_json
from factloom.io.grids import ROUNDED_NUMBER, format_cell
from factloom.io.limits import BLOCK_SIZE
from factloom.io.normalization import normalize_names
from factloom.utils.arrays import compute_offsets

BLOCK_ROWS = 20_000
TRANSPOSE_CHUNK_SIZE = 200  # rows
ROUNDED_ADVICE = "a number too long to be stored exactly. Save the ids as text."
SizedRow = tuple[Any, ...]  # its size in characters, its line number, then its cells


@dataclass(frozen=True)
class RowBlock:
    """Consecutive rows of one file, stored by column, with their line numbers."""

    path: Path
    line_numbers: Sequence[int]
    columns: Mapping[str, Any]  # Arrow arrays, or Python sequences of cells
    unit: str = "line"
    headers: Mapping[str, str] = field(default_factory=dict)  # by column, as the file spells them

    def build_error(self, row: int, problem: str) -> InputError:
        return InputError(self.path, problem, self.line_numbers[row], self.unit)

    def get_cells(self, column: str) -> Sequence[Any]:
        cells = self.columns.get(column, [None] * len(self.line_numbers))
        return cells.to_pylist() if isinstance(cells, pa.Array) else cells

    def get_strings(self, column: str) -> pa.Array:
        """Return `column` as verbatim strings. Numbers are formatted as text."""
        cells = self.columns.get(column, pa.nulls(len(self.line_numbers)))
        if isinstance(cells, pa.Array) and pa.types.is_floating(cells.type):
            cells = cells.to_pylist()  # Arrow would write the id 12345678901 with an exponent
        try:
            return pa.array(cells, pa.large_string())
        except pa.ArrowException:
            texts = [
                self._format_text(row, column, cell)
                for row, cell in enumerate(self.get_cells(column))
            ]
            return pa.array(texts, pa.large_string())

    def get_names(self, column: str, required: bool = False) -> pa.Array:
        """Return `column` after `normalize_name`. Empty cells are null, or errors if `required`."""
        names = normalize_names(self.get_strings(column))
        if required and names.null_count:
            row = pc.index(names.is_null(), True).as_py()
            raise self.build_error(row, f"the {column} is empty. Fill it in or delete the row.")
        if required and b"E+" in bytes(names.buffers()[2] or b""):  # faster than the regex
            row = pc.index(pc.match_substring_regex(names, ROUNDED_NUMBER), True).as_py()
            if row >= 0:
                raise self.build_error(row, f"the {column} is {names[row]}, {ROUNDED_ADVICE}")
        return names

    def get_lists(self, column: str) -> pa.Array:
        """Return `column` as lists of normalized names.

        A text cell contains a JSON list, or names separated by `|` or `;`.
        """
        texts: list[str | None] = []
        offsets = [0]
        for row, cell in enumerate(self.get_cells(column)):
            if isinstance(cell, str) and re.match(r"""\s*\[\s*(["'\]]|\d+\s*[,\]])""", cell):
                cell = self.parse_json_cell(row, column, cell)
            elif isinstance(cell, str):
                cell = cell.split("|" if "|" in cell else ";")
            for item in cell if isinstance(cell, list) else [cell]:
                texts.append(
                    item if isinstance(item, str) else self._format_text(row, column, item)
                )
            offsets.append(len(texts))
        names = normalize_names(pa.array(texts, pa.large_string()))
        valid_offsets = compute_offsets(names.is_valid().to_numpy(False))
        return pa.ListArray.from_arrays(valid_offsets[offsets], names.drop_null())

    def parse_json_cell(self, row: int, column: str, cell: str) -> Any:
        try:
            return parse_json(cell)
        except ValueError as error:
            problem = f"the {column} are not valid JSON ({error}). Write a list with double quotes."
            raise self.build_error(row, problem) from None

    def _format_text(self, row: int, column: str, cell: Any) -> str | None:
        if isinstance(cell, list | dict | bytes):
            raise self.build_error(row, f"the {column} is {cell!r:.60}. Give it as text.")
        return None if cell is None else format_cell(cell)


def build_blocks(
    path: Path,
    rows: Iterator[SizedRow],
    indices: Mapping[str, int],
    unit: str = "line",
    headers: Mapping[str, str] | None = None,
) -> Iterator[RowBlock]:
    """Group `rows` into blocks. `indices` maps each column to its index among a row's cells."""
    while columns := _read_columns(rows):
        _, line_numbers, *cells = columns
        columns_by_name = {name: cells[index] for name, index in indices.items()}
        yield RowBlock(path, line_numbers, columns_by_name, unit, dict(headers or {}))


def _read_columns(rows: Iterator[SizedRow]) -> list[list[Any]]:
    """Transpose the next `BLOCK_ROWS` of `rows`, or fewer once their sizes reach `BLOCK_SIZE`.

    Rows are held in small chunks, since many live tuples trigger a full garbage collection.
    """
    columns: list[list[Any]] = []
    rows, size = islice(rows, BLOCK_ROWS), 0
    while size < BLOCK_SIZE:
        chunk = []
        for row in islice(rows, TRANSPOSE_CHUNK_SIZE):
            chunk.append(row)
            if (size := size + row[0]) >= BLOCK_SIZE:
                break
        if not chunk:
            break
        columns = columns or [[] for _ in chunk[0]]
        for column, cells in zip(columns, zip(*chunk, strict=True), strict=True):
            column += cells
    return columns
