"""Grids: rows of text cells from a delimited file or a sheet, before a header is identified."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from factloom.errors import InputError

TOP_ROW_COUNT = 20  # rows that are searched for a header
# A long number that has lost digits, as Excel saves it to CSV or as `format_cell` formats it.
ROUNDED_NUMBER = r"^-?\d\.(\d{5}|\d{16})E\+\d\d$"

NumberedRow = tuple[int, list[str]]  # line number and cells


class Grid(NamedTuple):
    """The non-empty rows of a sheet, or of a text file under one separator."""

    path: Path
    top_rows: list[NumberedRow]
    # Yields the line number, cells and size in characters of each row after a line number.
    read_rows_after: Callable[[int], Iterator[tuple[int, list[str], int]]]
    advice: str  # appended to the error for a row of the wrong width
    unit: str = "line"
    separator: str = ""  # empty for a sheet

    def build_error(self, line_number: int, problem: str) -> InputError:
        return InputError(self.path, problem, line_number, self.unit)


def format_cell(cell: Any) -> str:
    """Format `cell` as text, with integral floats as integers.

    Spreadsheets and data frames turn the id 7 into 7.0. They round ids from 2**53 on, so those are
    formatted to match `ROUNDED_NUMBER`.
    """
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < 2**53 else f"{cell:.16E}"
    return str(cell)
