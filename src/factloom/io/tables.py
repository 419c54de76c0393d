"""Readers for tables in JSON lines, Parquet, delimited text and workbooks."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from factloom.errors import InputError
from factloom.io.blocks import BLOCK_ROWS, RowBlock, SizedRow, build_blocks
from factloom.io.delimited import read_delimited_grids
from factloom.io.files import (
    READ_ERRORS,
    build_read_error,
    get_extension,
    open_bytes,
    parse_json,
    read_lines,
)
from factloom.io.grids import Grid
from factloom.io.headers import TableLayout, count_filled_columns, count_fitting_rows, find_header
from factloom.io.limits import BLOCK_SIZE
from factloom.io.normalization import normalize_name
from factloom.io.workbooks import WORKBOOK_EXTENSION, read_workbook_grids
from factloom.utils.progress import log

JSON_LINES_EXTENSIONS = {".jsonl", ".ndjson", ".json"}
INPUT_TABLE_EXTENSIONS = {".csv", ".tsv", ".parquet", WORKBOOK_EXTENSION} | JSON_LINES_EXTENSIONS
DOCUMENT_BATCH_ROWS = 128  # per Parquet read, since a mean row size hides a few long documents


def read_table(path: Path, layout: TableLayout) -> Iterator[RowBlock]:
    """Read the columns of `layout` in blocks, in the format that the extension of `path` names."""
    if get_extension(path) == ".parquet":
        return _read_parquet_blocks(path, layout)
    if get_extension(path) in JSON_LINES_EXTENSIONS:
        return _read_json_blocks(path, layout)
    if get_extension(path) == WORKBOOK_EXTENSION:
        return read_sheets(read_workbook_grids(path), layout)
    return _read_grid_blocks(read_delimited_grids(path), layout)


def read_sheets(sheets: Mapping[str, Grid], layout: TableLayout) -> Iterator[RowBlock]:
    """Read the `sheets` that match `layout`. If none does, read the first to raise its error."""
    matching_names = [
        name
        for name, grid in sheets.items()
        if any(layout.is_header(row) for _, row in grid.top_rows)
        or (layout.positional and 2 * count_fitting_rows(grid, layout) > len(grid.top_rows))
    ] or list(sheets)[:1]
    for name, grid in sheets.items():
        if name in matching_names:
            yield from _read_grid_blocks([grid], layout)
        else:
            columns = ", ".join(layout.required)
            log.warning("%s: skipped the sheet %r, which lacks %s", grid.path, name, columns)


def read_json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the line number and the object of each non-blank line."""
    for line_number, line in enumerate(read_lines(path), 1):
        if not line.isspace():
            yield line_number, _parse_record(path, line_number, line)


def _parse_record(path: Path, line_number: int, line: str) -> dict[str, Any]:
    try:
        record = parse_json(line.lstrip("\ufeff"))  # concatenated files keep their BOMs
    except ValueError as error:
        problem = f"not valid JSON ({error}). Write one whole object on each line."
        raise InputError(path, problem, line_number) from None
    if not isinstance(record, dict):
        raise InputError(path, "not a JSON object. Write one {...} on each line.", line_number)
    return record


def _read_json_blocks(path: Path, layout: TableLayout) -> Iterator[RowBlock]:
    headers: dict[str, str] = {}

    def read_rows() -> Iterator[SizedRow]:
        # Maps a record's keys to the key of each column, or None for an absent column.
        column_keys: dict[tuple[str, ...], list[Any]] = {}
        for line_number, line in enumerate(read_lines(path), 1):
            if line.isspace():
                continue
            record = _parse_record(path, line_number, line)
            if (keys := tuple(record)) not in column_keys:
                headers.update(matches := layout.require_columns(keys, path, line_number))
                column_keys[keys] = list(map(matches.get, layout.headers))
            yield len(line), line_number, *map(record.get, column_keys[keys])

    indices = {column: index for index, column in enumerate(layout.headers)}
    return build_blocks(path, read_rows(), indices, headers=headers)


def _read_parquet_blocks(path: Path, layout: TableLayout) -> Iterator[RowBlock]:
    try:
        with open_bytes(path) as file:
            parquet, row_count = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False), 0
            headers = layout.require_columns(parquet.schema_arrow.names, path, None)
            max_rows = DOCUMENT_BATCH_ROWS if layout.has_documents else BLOCK_ROWS
            for batch in _read_parquet_batches(parquet, list(headers.values()), max_rows):
                batch.validate(full=True)
                row_numbers = range(row_count + 1, row_count + len(batch) + 1)
                columns = {column: batch[name] for column, name in headers.items()}
                yield RowBlock(path, row_numbers, columns, "row", headers)
                row_count += len(batch)
    except (pa.ArrowException, *READ_ERRORS) as error:
        raise build_read_error(path, error) from None


def _read_parquet_batches(
    parquet: pq.ParquetFile, columns: list[str], max_rows: int
) -> Iterator[pa.RecordBatch]:
    """Yield batches of about `BLOCK_SIZE` bytes, decoding at most `max_rows` rows at a time."""
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    row_size = max((group.total_byte_size // max(1, group.num_rows) for group in groups), default=0)
    batch_size = min(max_rows, BLOCK_SIZE // (row_size + 1) + 1)
    batches = parquet.iter_batches(batch_size, columns=columns)
    while True:
        parts, size = [], 0
        for batch in islice(batches, BLOCK_ROWS // batch_size):
            parts.append(batch)
            if (size := size + batch.get_total_buffer_size()) >= BLOCK_SIZE:
                break
        if not parts:
            return
        yield from pa.Table.from_batches(parts).combine_chunks().to_batches()


def _read_grid_blocks(grids: list[Grid], layout: TableLayout) -> Iterator[RowBlock]:
    """Read the one of `grids` that matches `layout`. They are alternative parses of one file."""
    if not grids[0].top_rows:
        return iter(())
    grid, (header_line, header), indices = find_header(grids, layout)
    if layout.has_documents and "mentions" in indices and grid.separator:
        grid = _keep_leading_spaces(grid, header_line)
    width, min_width = len(header), max(indices[column] for column in layout.required) + 1
    normalized_header = list(map(normalize_name, header))  # repeats in concatenated files
    leading_rows = [row for line_number, row in grid.top_rows if line_number < header_line]
    # A narrower row is a title, which is skipped without a warning.
    skipped_count = sum(count_filled_columns(row) >= max(2, min_width) for row in leading_rows)
    if skipped_count:
        message = "%s: skipped %d rows above the header, which is on %s %d"
        log.warning(message, grid.path, skipped_count, grid.unit, header_line)

    def fit_row(line_number: int, row: list[str]) -> list[str]:
        if len(row) < min_width or "".join(row[width:]).strip():
            column_count = count_filled_columns(row) if len(row) > width else len(row)
            raise grid.build_error(
                line_number, f"{column_count} columns where {width} are expected. {grid.advice}"
            )
        return (row + [""] * width)[:width]

    rows = (
        (size, line_number, *(row if len(row) == width else fit_row(line_number, row)))
        for line_number, row, size in grid.read_rows_after(header_line)
        if row[-1] != header[-1] or list(map(normalize_name, row)) != normalized_header
    )
    headers = {column: header[index] for column, index in indices.items()}
    blocks = build_blocks(grid.path, rows, indices, grid.unit, headers)
    if layout.positional and grid.separator:
        return (_check_quotes(block, layout, grid.separator, width) for block in blocks)
    return blocks


def _keep_leading_spaces(grid: Grid, header_line: int) -> Grid:
    """Return `grid` with leading spaces kept, since mention offsets count them.

    If the header or a list of mentions starts with a space too, the file pads its separators, and
    `grid` is returned unchanged.
    """
    [verbatim_grid] = (
        candidate
        for candidate in read_delimited_grids(grid.path, keep_spaces=True)
        if candidate.separator == grid.separator
    )
    is_padded = any(
        re.match(" " if line_number == header_line else r' +"?\[\s*[{\]]', cell)
        for line_number, row in verbatim_grid.top_rows
        for cell in row[1:]
    )
    return grid if is_padded else verbatim_grid


def _check_quotes(block: RowBlock, layout: TableLayout, separator: str, width: int) -> RowBlock:
    """Return `block`, unless a required cell spans what looks like another row.

    Two stray quotes are valid CSV, which would make one id of the rows between them.
    """
    for column in layout.required:
        cells = block.columns[column]
        text = "".join(cells)
        for row, cell in enumerate(cells if "\n" in text or "\r" in text else ()):
            if cell.count(separator) >= width - 1 and re.search("[\r\n]", cell):
                problem = f"ambiguous quoting: the {column} spans the next row."
                raise block.build_error(row, f'{problem} Write a value that is one quote as """".')
    return block
