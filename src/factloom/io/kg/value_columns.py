"""Parsing of a column of text as dates or numbers, whose notation is inferred from all cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from factloom.data.locales import load_formats
from factloom.data.value_parser import AMBIGUOUS_UNITS, get_column_parser
from factloom.data.values import DATE, NUMBER, YEARS, Value, build_date, parse_value, split_number
from factloom.errors import InputError
from factloom.io.kg.rdf_literals import restore_wikibase_precision
from factloom.utils.progress import log

MIN_YEAR_SHARE = 0.8  # of a column's distinct integers, for it to be a column of years
# Of distinct cells. With fewer years or plain numbers, those may be titles such as "1984".
MIN_PLAIN_COUNT, MIN_PLAIN_SHARE = 3, 0.9
INTEGER = re.compile(r"[+-]?\d{1,21}")
MISSING = re.compile(r"(?i)n/?a|#n/a|nan|nat|null|none|unknown|\\N|[-–—?]")
NOTATION_DEPENDENT = re.compile(r"\d[.,/]\d|\d-\d{4}")
TWO_DIGIT_YEAR = re.compile(r"\d\d?([./-])(\d\d?|[^\W\d]{3})\1\d\d")


def parse_column(
    cells: Sequence[str], name: str, path: Path, language: str, may_be_entities: bool = False
) -> list[Value | None] | None:
    """Return the value of each of the distinct `cells`, or None if they are not mostly values.

    `name` and `path` identify the column in messages. If the cells `may_be_entities`, years and
    numbers without a unit must also meet `MIN_PLAIN_COUNT` and `MIN_PLAIN_SHARE`.
    """
    cells = [unicodedata.normalize("NFKC", cell) for cell in cells]
    present_count = sum(not MISSING.fullmatch(cell) for cell in cells)
    if 2 * len(short_dates := list(filter(TWO_DIGIT_YEAR.fullmatch, cells))) > present_count:
        message = "%s: %r is not read as dates, because %r has no century. Write YYYY-MM-DD"
        log.warning(message, path, name, short_dates[0])
        return None
    values = [_parse_cell(restore_wikibase_precision(x, name), language, False) for x in cells]
    alternatives = [
        _parse_cell(cell, language, True) if NOTATION_DEPENDENT.search(cell) else value
        for cell, value in zip(cells, values, strict=True)
    ]
    readings = [_unify_datatype(cells, reading) for reading in (values, alternatives)]
    counts = [len(cells) - reading.count(None) for reading in readings]
    best = readings[counts[1] > counts[0]]
    if 2 * max(counts) <= present_count:
        return None
    if may_be_entities and 2 * sum(map(_is_evident, cells, best)) <= present_count:
        if max(counts) < MIN_PLAIN_COUNT:
            return None
        if max(counts) < MIN_PLAIN_SHARE * present_count:
            message = "%s: the tails of %r are read as entities, because %r is no date or number"
            log.warning(message, path, name, cells[best.index(None)])
            return None
    if counts[0] == counts[1]:
        for cell, first, second in zip(cells, *readings, strict=True):
            if first and second and first != second:
                return readings[_select_notation(cell, (first, second), name, path, language)]
    return best


def _is_evident(cell: str, value: Value | None) -> bool:
    """Return whether `cell` has a month or a unit, unlike a numeric id or title."""
    if value is None:
        return False
    return not INTEGER.fullmatch(cell) if value.type == DATE else bool(split_number(value.id)[1])


def _parse_cell(cell: str, language: str, is_continental: bool) -> Value | None:
    """Parse `cell` in one notation. An integer is a number, and None if it has leading zeros."""
    if INTEGER.fullmatch(cell):
        return None if re.match(r"[+-]?0\d", cell) else parse_value(cell, NUMBER)
    if date := parse_value(cell, DATE):
        return date
    # In a cell, "12 in" has a unit. So has "1 200" a group separator, in any language.
    amount, _, unit = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "\u202f", cell).rpartition(" ")
    symbol = load_formats(language).units.get(unit) if amount and unit in AMBIGUOUS_UNITS else None
    spelling = amount if symbol else f"{amount} {unit}".lstrip()
    for tag in dict.fromkeys([language, "en"]):
        match get_column_parser(tag, is_continental).parse_spelling(spelling):
            case [(0, end, value)] if end == len(spelling):
                return Value(f"{value.id} {symbol}", NUMBER) if symbol else value
    return None


def _unify_datatype(cells: Sequence[str], values: list[Value | None]) -> list[Value | None]:
    """Return `values` in the column's datatype, which decides whether an integer is a year."""
    integers = {cell: int(cell) for cell in cells if INTEGER.fullmatch(cell)}
    type_counts = Counter(
        value.type
        for cell, value in zip(cells, values, strict=True)
        if value and cell not in integers
    )
    year_count = sum(integer in YEARS for integer in integers.values())
    has_years = not type_counts and year_count >= MIN_YEAR_SHARE * len(integers)
    datatype = DATE if has_years or type_counts[DATE] > type_counts[NUMBER] else NUMBER
    if datatype == DATE:
        years = {cell: build_date(year) for cell, year in integers.items() if abs(year) < 10_000}
        values = list(map(years.get, cells, values))
    return [value if value and value.type == datatype else None for value in values]


def _select_notation(
    cell: str, values: tuple[Value, Value], name: str, path: Path, language: str
) -> bool:
    """Return whether `language` reads `cell` as the second of `values`. Raise if it cannot tell."""
    formats = load_formats(language)
    problem = f"{cell!r} in {name!r} may be {values[0].id} or {values[1].id}"
    if values[0].type == DATE:
        is_continental = formats.day_first
        advice = "Write YYYY-MM-DD, or give alignment.language a region, such as en-GB or en-US."
    else:
        # Programs write a decimal point in every language.
        is_continental = formats.decimal_symbol == "," and (None if "." in cell else True)
        advice = "Write numbers without group separators, and add a 0 to one that has decimals."
    if is_continental is None:
        raise InputError(path, f"{problem}. {advice}")
    message = "%s: %s. It is read as %s, because alignment.language is %s"
    log.warning(message, path, problem, values[is_continental].id, language)
    return is_continental
