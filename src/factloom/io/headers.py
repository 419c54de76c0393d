"""Table layouts, and the search for the header and the separator that match one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from factloom.errors import InputError
from factloom.io.grids import Grid, NumberedRow
from factloom.io.normalization import normalize_header_name
from factloom.utils.progress import log


@dataclass(frozen=True)
class TableLayout:
    """The columns of one kind of table, each with its accepted headers in priority order."""

    headers: Mapping[str, Sequence[str]]
    required: Sequence[str]
    positional: bool = False  # without a header, the columns are `required`, in order
    has_documents: bool = False  # a row may be long, and have offsets in its `mentions` column

    def normalize_header(self, name: str) -> str:
        return normalize_header_name(name)

    def match_columns(self, names: Iterable[str]) -> dict[str, str]:
        """Map each column that is present to its header in `names`."""
        names_by_header = {self.normalize_header(name): name for name in names}
        return {
            column: names_by_header[header]
            for column, headers in self.headers.items()
            for header in reversed(headers)  # the first header listed wins
            if header in names_by_header
        }

    def is_header(self, row: list[str]) -> bool:
        return self.match_columns(row).keys() >= set(self.required)

    def resembles_header(self, row: list[str]) -> bool:
        """Return whether the first `row` of a positional table is a partial header, not data."""
        matches = self.match_columns(cell for cell in row if len(cell) > 1)
        positions = {
            cell: self.required.index(column)
            for column, cell in matches.items()
            if column in self.required
        }
        is_misplaced = any(row.index(cell) != index for cell, index in positions.items())
        return is_misplaced or len(positions) > 1 or normalize_header_name(row[0]) == "id"

    def is_positional_header(self, grid: Grid) -> bool:
        """Return whether `grid` starts with a header of unknown names over positional columns."""
        return False

    def require_columns(
        self, names: Iterable[str], path: Path, line: int | None, unit: str = "line"
    ) -> dict[str, str]:
        """Return `match_columns(names)`. Raise if a required column is absent, or one repeats."""
        names = list(names)
        matches = self.match_columns(names)
        for column in self.required:
            if column not in matches:
                actual = ", ".join(repr(name[:40]) for name in names[:8])
                expected = " or ".join(map(repr, self.headers[column][:3]))
                raise InputError(
                    path, f"no {column} among {actual}. Name it {expected}.", line, unit
                )
        headers = list(map(self.normalize_header, names))
        for name in matches.values():
            if headers.count(self.normalize_header(name)) > 1:
                raise InputError(path, f"two columns are named {name!r}. Rename one.", line, unit)
        return matches


def find_header(grids: list[Grid], layout: TableLayout) -> tuple[Grid, NumberedRow, dict[str, int]]:
    """Return the best of `grids`, its header row, and the index of each column of `layout`.

    A table without a header gets the required columns' names, on line 0.
    """
    options = [
        (grid, grid.top_rows[row_index])
        for row_index in range(len(grids[0].top_rows))
        for grid in grids
    ]
    grid, (line_number, names) = max(
        options, key=lambda option: len(layout.match_columns(option[1][1]))
    )
    if layout.positional and not layout.is_header(names):
        grid = _select_grid(grids, layout)
        line_number, names = grid.top_rows[0]
        if not layout.resembles_header(names):
            indices = {column: index for index, column in enumerate(layout.required)}
            if not layout.is_positional_header(grid):
                return grid, (0, list(layout.required)), indices
            message = "%s: read %s %d as a header, and its columns as %s"
            log.warning(message, grid.path, grid.unit, line_number, ", ".join(layout.required))
            return grid, (line_number, names[: len(indices)]), indices
    headers = layout.require_columns(names, grid.path, line_number, grid.unit)
    return (
        grid,
        (line_number, names),
        {column: names.index(name) for column, name in headers.items()},
    )


def _select_grid(grids: list[Grid], layout: TableLayout) -> Grid:
    """Select the separator of a headerless file. Tabs win a tie, since values rarely hold them."""

    def rank_grid(grid: Grid) -> tuple[int, bool, int]:
        # If no grid fits, the widest gives the clearest error.
        width = count_filled_columns(grid.top_rows[0][1])
        return count_fitting_rows(grid, layout), grid.separator == "\t" and width > 1, width

    best, *others = sorted(grids, key=rank_grid, reverse=True)
    fit_count = count_fitting_rows(best, layout)
    if others and best.separator != "\t" and 0 < fit_count == count_fitting_rows(others[0], layout):
        header = others[0].separator.join(layout.required)
        problem = (
            f"ambiguous separator: both {best.separator!r} and {others[0].separator!r} give "
            f"{len(layout.required)} columns. Add a header with the right one, such as {header}."
        )
        raise best.build_error(best.top_rows[0][0], problem)
    return best


def count_fitting_rows(grid: Grid, layout: TableLayout) -> int:
    """Count the top rows of `grid` that have as many columns as `layout` requires."""
    return sum(count_filled_columns(row) == len(layout.required) for _, row in grid.top_rows)


def count_filled_columns(row: list[str]) -> int:
    """Count the cells of `row` up to its last non-blank one."""
    return max((count for count, cell in enumerate(row, 1) if cell.strip()), default=0)
