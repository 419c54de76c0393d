"""Values: dates and numbers in canonical form.

A date's id is ISO 8601 at its own precision: `1867`, `1867-11` or `1867-11-07`, where the year 0 is
1 BC. A number's id is a plain decimal, followed by a space and its unit if it has one: `1200 km`.
"""

import calendar
import re
from decimal import Decimal
from typing import NamedTuple

DATE, NUMBER = "date", "number"
DATATYPES = (DATE, NUMBER)
YEARS = range(1000, 2100)  # the integers that are read as years without other evidence

# A time and a time zone are ignored. Wikidata writes an unknown month or day as 00.
ISO_DATE = re.compile(
    r"([+-]?\d{4}|[+-]\d{5,11})(?:-(\d\d)(?:-(\d\d)(?:[T ]\d\d:\d\d(?::[\d.]+)?)?)?)?"
    r"(?:Z| UTC|[+-]\d\d:\d\d|(?<=:\d\d)[+-]\d\d(?:\d\d)?)?"
)
DECIMAL = re.compile(r"[+-]?(?:\d{1,400}(?:\.\d{0,400})?|\.\d{1,400})(?:[eE][+-]?\d{1,3})?")


class Value(NamedTuple):
    id: str
    type: str  # one of `DATATYPES`


def build_date(year: int, month: int | None = None, day: int | None = None) -> Value | None:
    """Return the date at the precision of its arguments, or None if the calendar lacks it."""
    text = f"{year:05}" if year < 0 else f"{year:04}"
    if month is None:
        return Value(text, DATE)
    if not 1 <= month <= 12:
        return None
    if day is None:
        return Value(f"{text}-{month:02}", DATE)
    _, day_count = calendar.monthrange(2000 + year % 400, month)
    return Value(f"{text}-{month:02}-{day:02}", DATE) if 1 <= day <= day_count else None


def build_number(amount: Decimal, unit: str | None = None) -> Value:
    text = f"{amount:f}" if amount else "0"
    if "." in text:
        text = text.rstrip("0").removesuffix(".")
    return Value(f"{text} {unit}" if unit else text, NUMBER)


def split_date(text: str) -> tuple[int, ...]:
    """Return the year, month and day that the ISO date `text` has, or () if it is not one."""
    if not (match := ISO_DATE.fullmatch(text)):
        return ()
    year, month, day = (int(field or 0) for field in match.groups())
    return (year, month, day) if day else (year, month) if month else (year,)


def split_number(text: str) -> tuple[str, str]:
    """Return the amount and the unit of the number id `text`. A missing unit is empty."""
    amount, _, unit = text.partition(" ")
    return amount, unit


def parse_value(text: str, datatype: str | None = None) -> Value | None:
    """Parse an ISO date, or a decimal with an optional unit. Without `datatype`, a date wins."""
    if datatype != NUMBER and (fields := split_date(text)):
        return build_date(*fields)
    amount, unit = split_number(text)
    if datatype != DATE and DECIMAL.fullmatch(amount):
        return build_number(Decimal(amount), unit)
    return None
