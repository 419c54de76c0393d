"""Reader for SPARQL query results in TSV: a header of `?variables` over RDF terms."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from pyoxigraph import QueryResultsFormat, QuerySolutions, parse_query_results

from factloom.errors import InputError
from factloom.io.blocks import RowBlock, build_blocks
from factloom.io.files import get_extension, read_line_chunks, read_lines
from factloom.io.headers import TableLayout

SPARQL_SIGNATURE = re.compile(r'\s*\?\w+(\s*\t *\?\w+)*\s*[\r\n]\s*(<\w[\w+.-]*:|"|_:)')


def is_sparql_result(path: Path) -> bool:
    if get_extension(path) not in (".tsv", ".txt", ".csv"):
        return False
    with closing(read_line_chunks(path, 20_000)) as lines:
        return bool(SPARQL_SIGNATURE.match("".join(islice(filter(str.strip, lines), 2))))


def read_solutions(path: Path, layout: TableLayout) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row's line number and terms by column of `layout`. Unbound variables are None."""
    lines = {
        line_number: line.rstrip("\r\n")
        for line_number, line in enumerate(read_lines(path), 1)
        if line.strip()
    }
    line_numbers = list(lines)
    try:
        solutions = parse_query_results("\n".join([*lines.values(), ""]), QueryResultsFormat.TSV)
        assert isinstance(solutions, QuerySolutions)
        names = [variable.value for variable in solutions.variables]
        is_positional = layout.positional and len(names) == len(layout.required)
        if is_positional and not layout.is_header(names) and _is_positional_order(layout, names):
            variables = dict(zip(layout.required, names, strict=True))
        else:
            variables = layout.require_columns(names, path, line_numbers[0])
        for line_number, solution in zip(line_numbers[1:], solutions, strict=True):
            terms = {column: solution[name] for column, name in variables.items()}
            for column in layout.required:
                if terms[column] is None:
                    problem = f"?{variables[column]} is unbound. Fill it in or delete the row."
                    raise InputError(path, problem, line_number)
            yield line_number, terms
    except SyntaxError as error:
        problem = f"not a SPARQL result ({error.msg.strip():.200}). Correct the row."
        index = min(error.lineno or 1, len(line_numbers)) - 1
        raise InputError(path, problem, line_numbers[index]) from None


def _is_positional_order(layout: TableLayout, names: list[str]) -> bool:
    """Return whether no variable's name contradicts its position.

    Single letters are ignored, since `?p` may be a person.
    """
    matches = layout.match_columns(name for name in names if len(name) > 1)
    pairs = zip(layout.required, names, strict=True)
    is_label_column = len(names) > 2 and any(f"{name}Label" in names for name in names)
    return not is_label_column and all(matches.get(column, name) == name for column, name in pairs)


def read_sparql_table(path: Path, layout: TableLayout) -> Iterator[RowBlock]:
    """Read the result as a table whose cells are each term's IRI or text."""
    rows = (
        (0, line_number, *(getattr(terms.get(column), "value", None) for column in layout.headers))
        for line_number, terms in read_solutions(path, layout)
    )
    return build_blocks(path, rows, {column: index for index, column in enumerate(layout.headers)})
