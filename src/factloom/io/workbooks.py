"""The sheets of `.xlsx` workbooks as grids."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from factloom.errors import InputError
from factloom.io.files import READ_ERRORS, build_read_error, open_bytes
from factloom.io.grids import TOP_ROW_COUNT, Grid, format_cell
from factloom.io.limits import MAX_FILE_SIZE, MAX_SHEET_CELLS
from factloom.utils.progress import log

WORKBOOK_EXTENSION = ".xlsx"


def read_workbook_grids(path: Path) -> dict[str, Grid]:
    """Return the visible, non-empty sheets of a workbook by name."""
    try:
        with open_bytes(path) as file:
            _check_workbook_size(path, file)
            file.seek(0)
            workbook = CalamineWorkbook.from_filelike(file)
        visible_names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible == SheetVisibleEnum.Visible
        ]
        sheets = (
            workbook.get_sheet_by_name(name, load_merged_cells=False) for name in visible_names
        )
        grids = {sheet.name: _build_sheet_grid(path, sheet) for sheet in sheets}
    except (BadZipFile, CalamineError, RuntimeError, ValueError, *READ_ERRORS) as error:
        raise build_read_error(path, error) from None
    if hidden_names := [name for name in workbook.sheet_names if name not in visible_names]:
        log.warning(
            "%s: skipped %d hidden sheets, such as %r", path, len(hidden_names), hidden_names[0]
        )
    return {name: grid for name, grid in grids.items() if grid.top_rows}


def _check_workbook_size(path: Path, file: IO[bytes]) -> None:
    """Refuse a workbook over `MAX_FILE_SIZE`, or a sheet over `MAX_SHEET_CELLS`.

    The reader allocates every cell of a sheet's range, so one distant value is costly.
    """
    with ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_SIZE:
            raise InputError(path, f"unpacks to over {MAX_FILE_SIZE:,} bytes. Save it as CSV.")
        for name in filter(re.compile(r"xl/worksheets/[^/]+$").match, archive.namelist()):
            with archive.open(name) as sheet:
                last_cell = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if not last_cell:
                continue
            column, row = (group.decode() for group in last_cell.groups())
            column_count = sum(
                (ord(letter) - ord("A") + 1) * 26**power
                for power, letter in enumerate(column[::-1])
            )
            if column_count * int(row) > MAX_SHEET_CELLS:
                problem = (
                    f"a sheet reaches to {column}{row}, which is over {MAX_SHEET_CELLS:,} cells."
                )
                raise InputError(path, f"{problem} Delete unused rows and columns, or save as CSV.")


def _build_sheet_grid(path: Path, sheet: CalamineSheet) -> Grid:
    first_row_number = sheet.start[0] + 1 if sheet.start else 1
    cells = (list(map(format_cell, row)) for row in sheet.to_python())
    rows = [
        (number, row) for number, row in enumerate(cells, first_row_number) if "".join(row).strip()
    ]

    def read_rows_after(header_line: int) -> Iterator[tuple[int, list[str], int]]:
        return ((number, row, sum(map(len, row))) for number, row in rows if number > header_line)

    advice = "Clear the extra cells, or add a header."
    return Grid(path, rows[:TOP_ROW_COUNT], read_rows_after, advice, f"sheet {sheet.name!r}, row")
