"""CSV and TSV files as grids."""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from factloom.errors import InputError
from factloom.io.files import get_extension, read_lines
from factloom.io.grids import TOP_ROW_COUNT, Grid
from factloom.io.limits import BLOCK_SIZE, MAX_LINE_LENGTH

SEPARATORS = "\t,;|"


def read_delimited_grids(path: Path, keep_spaces: bool = False) -> list[Grid]:
    """Return a grid for each candidate separator, starting with the extension's default.

    Spaces after a separator are dropped, unless `keep_spaces` is set.
    """
    csv.field_size_limit(MAX_LINE_LENGTH)  # a cell may hold a whole document
    top_lines, size = [], 0
    for line_number, line in enumerate(read_lines(path), 1):
        if line.strip(f'{SEPARATORS}" \r\n'):
            top_lines.append((line_number, line))
            size += len(line)
        if len(top_lines) == TOP_ROW_COUNT or size >= BLOCK_SIZE:
            break

    def build_grid(separator: str) -> Grid:
        create_reader = partial(csv.reader, delimiter=separator, skipinitialspace=not keep_spaces)
        rows = [(line_number, next(create_reader([line]))) for line_number, line in top_lines]
        advice = f"Separate them with {separator!r}, and put quotes around a value that holds one."
        read_rows_after = partial(_read_delimited_rows, path, separator, keep_spaces)
        return Grid(path, rows, read_rows_after, advice, separator=separator)

    default_separator = "," if get_extension(path) == ".csv" else "\t"
    return [build_grid(separator) for separator in dict.fromkeys(default_separator + SEPARATORS)]


def _read_delimited_rows(
    path: Path, separator: str, keep_spaces: bool, header_line: int
) -> Iterator[tuple[int, list[str], int]]:
    is_literal = separator == "\t" and _has_literal_quotes(path, header_line)
    reader = csv.reader(
        islice(read_lines(path), header_line, None),
        delimiter=separator,
        strict=True,
        quoting=csv.QUOTE_NONE if is_literal else csv.QUOTE_MINIMAL,
        skipinitialspace=separator != "\t" and not keep_spaces,
    )
    line_number = header_line + 1
    try:
        for row in reader:
            if size := len("".join(row).strip()):
                yield line_number, row, size
            line_number = header_line + reader.line_num + 1
    except csv.Error as error:
        problem = f"broken quoting ({error}). Close the quote, and double any inside it."
        raise InputError(path, problem, line_number) from None


def _has_literal_quotes(path: Path, header_line: int) -> bool:
    """Return whether quotes in a TSV file are plain characters, as in `"Weird Al" Yankovic`.

    They are if the quoting is malformed, or if every line that it would join is a complete row.
    """
    if not any('"' in line for line in read_lines(path)):
        return False
    reader = csv.reader(read_lines(path), delimiter="\t", strict=True)
    records: list[range] = []  # the line numbers of each multi-line record
    start = 1
    try:
        for _ in reader:
            if reader.line_num > start:
                records.append(range(start, reader.line_num + 1))
            start = reader.line_num + 1
    except csv.Error:
        return True
    return bool(records) and _are_complete_rows(path, header_line, records)


def _are_complete_rows(path: Path, header_line: int, records: list[range]) -> bool:
    """Return whether all lines of `records` have the header's width. Raise if only most have.

    A continuation line counts as a row only if its record's opening line is complete too: the last
    line of a quoted first column has the header's width in any valid file.
    """
    lines = (
        (line_number, line)
        for line_number, line in enumerate(read_lines(path), 1)
        if line_number >= header_line and line.strip()
    )
    tab_count = next(lines, (0, ""))[1].count("\t")
    if not tab_count:
        return False
    index = line_count = row_count = quote_line = 0
    is_opening_complete = True  # a record may open on the line that gave `tab_count`
    for line_number, line in lines:
        while index < len(records) - 1 and line_number >= records[index].stop:
            index += 1
        if line_number == records[index].start:
            is_opening_complete = line.count("\t") == tab_count
        elif line_number in records[index]:
            line_count += 1
            # A line that starts with a tab is an indented paragraph.
            if is_opening_complete and line.count("\t") == tab_count and line[0] != "\t":
                row_count += 1
                quote_line = quote_line or records[index].start
    if line_count / 2 < row_count < line_count:
        problem = (
            "ambiguous quoting: a quoted value starts here, and most of its lines look like rows. "
            "Give every row the header's number of tabs, or save the file as CSV."
        )
        raise InputError(path, problem, quote_line)
    return 0 < row_count == line_count
