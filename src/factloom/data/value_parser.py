"""Regular expressions for the dates and quantities of a language, and their parsing."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from decimal import Decimal
from functools import cache
from itertools import groupby

from babel.dates import tokenize_pattern

from factloom.data.locales import LocaleFormats, load_formats
from factloom.data.values import YEARS, Value, build_date, build_number

# A letter or digit of a script that separates words: not Thai, Lao, Burmese, Khmer or CJK.
WORD = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ua4cf\uac00-\ud7af]"
START = rf"(?<!{WORD})(?<!\d[.,:/])"
WORD_END = rf"(?!(?<={WORD}){WORD})"
END = rf"{WORD_END}(?![.,:/]\d)"
SPACE, OPTIONAL_SPACE = r"\s{1,4}", r"\s{0,4}"
THIN_SPACES = "\u00a0\u2009\u202f"  # they group digits in every language
# Spellings that more often mean something else after a number, as in "the 1990s" or "5 in all".
AMBIGUOUS_UNITS = {"in", "s", "d", "second", "pound", "pounds", "ALL", "TOP"}
ENGLISH_PATTERNS = (
    *("MMMM d, y", "d MMMM, y", "d 'of' MMMM, y", "d-MMM-y"),
    *("MMMM, y", "MMMM 'of' y"),
)
ORDINAL_SUFFIX = r"(?:st|nd|rd|th|er|\.?[º°])"

Span = tuple[int, int, Value]  # start, end, value
Handler = Callable[[re.Match[str]], list[Span]]


class ValueParser:
    """`pattern` finds the spellings of values in a text, and `parse_spelling` reads one."""

    def __init__(self, formats: LocaleFormats) -> None:
        self._formats = formats
        forms: list[tuple[str, Handler]] = [
            *((form, self._parse_date) for form in self._list_date_forms()),
            (r"(?P<a>\d\d?)[./-](?P<b>\d\d?)[./-](?P<year>\d{4})", self._parse_numeric_date),
            (r"(?P<year>[12]\d{3})[-–/](?P<end>\d\d)(?!-\d)", self._parse_year_range),
            *((form, self._parse_quantity) for form in self._list_quantity_forms()),
        ]
        self._forms = [(re.compile(form), handler) for form, handler in forms]
        alternatives = "|".join(re.sub(r"\(\?P<\w+>", "(?:", form) for form, _ in forms)
        # The lookahead rejects most words before any alternative is tried.
        words = [*formats.months, *formats.currencies, *formats.eras]
        initials = re.escape("".join(sorted({word[0] for word in words})))
        prefixes = _join_spellings(word[:3] for word in words)
        lookahead = rf"(?=[-−+\d{initials}]){START}(?=[-−+\d]|{prefixes})"
        self.pattern = re.compile(f"{lookahead}(?:{alternatives}){END}")

    def parse_spelling(self, spelling: str) -> list[Span]:
        """Return the values in `spelling`: two for a range of years, and none if it is invalid."""
        for form, handler in self._forms:
            if match := form.fullmatch(spelling):
                return handler(match)
        return []

    def _list_date_forms(self) -> list[str]:
        """Return the forms with a month's name or an era, and those that start with the year."""
        formats = self._formats
        era_names = _join_spellings(formats.eras)
        era = f"(?P<era>{era_names})"
        # A year has four digits, three if it counts nothing ("in May 300 people"), or an era.
        year = rf"(?P<year>\d{{4}}|\d{{3}}(?!\s[a-z])|\d{{1,3}}(?={OPTIONAL_SPACE}{era_names}))"
        patterns = [*formats.date_patterns, *(ENGLISH_PATTERNS if formats.is_english else ())]
        forms = []
        for pattern in sorted(patterns, key=lambda pattern: "d" not in pattern):
            if form := self._translate_pattern(pattern):
                forms.append(form.replace("{year}", f"{year}(?:{OPTIONAL_SPACE}{era})?"))
        forms += [
            r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:T[\d:.]{5,15}Z?)?",
            rf"(?P<year>\d{{1,4}}){OPTIONAL_SPACE}{era}",
        ]
        # In "1867年" and "1867 года", the word for "year" is not a unit.
        if marker := re.search(r"y\s?(?:'(\w+)'|([^\W\0-~]))", formats.date_patterns[0]):
            forms.append(rf"(?P<year>[12]\d{{3}})(?=\s?{marker[1] or marker[2]})")
        if formats.is_english:  # A day without a year is matched so that it is not a number.
            forms += [r"AD\s(?P<year>\d{1,4})", *map(self._translate_pattern, ("d MMMM", "MMMM d"))]
        return list(dict.fromkeys(forms))

    def _translate_pattern(self, pattern: str) -> str:
        """Return the regular expression of a CLDR date `pattern`, with `{year}` for its year."""
        tokens, parts = tokenize_pattern(pattern), []
        while tokens[-1][0] == "chars" and not re.search(f"(?!{WORD})\\w", str(tokens[-1][1])):
            tokens.pop()  # an abbreviation of "year", which texts often omit or spell out
        for _, token in tokens:
            if isinstance(token, str):
                text = re.escape(re.sub(r"\s", " ", token))
                if re.search("MMM|LLL", pattern):  # between numbers, punctuation is required
                    text = text.replace(",", ",?").replace(r"\.", r"\.?")
                parts.append(text.replace("\\ ", OPTIONAL_SPACE if len(text) > 2 else SPACE))
            elif token[0] == "y":
                parts.append("{year}")
            elif token[0] == "d":
                last_day = rf"(?P<last_day>\s?[-–]\s?\d\d?{ORDINAL_SUFFIX}?)?"
                parts.append(rf"(?P<day>\d\d?)(?!\d){ORDINAL_SUFFIX}?{last_day}")
            elif token[0] in "ML" and token[1] > 2:
                parts.append(rf"(?P<month>{_join_spellings(self._formats.months)})\.?")
            elif token[0] in "ML":
                parts.append(r"(?P<month>\d\d?)")
            else:
                return ""
        return "".join(parts)

    def _list_quantity_forms(self) -> list[str]:
        formats = self._formats
        group_symbols = " " if formats.group_symbol.isspace() else formats.group_symbol
        group = f"[{re.escape(group_symbols.replace('’', '’' + chr(39)))}{THIN_SPACES}]"
        amount = (
            rf"(?P<integer>(?!0)\d{{1,3}}(?:{group}\d{{3}}){{1,6}}|(?!0)\d\d?(?:,\d\d){{1,6}},\d{{3}}"
            rf"|\d{{1,21}})(?:{re.escape(formats.decimal_symbol)}(?P<fraction>\d{{1,21}}))?"
            r"(?P<exponent>[eE][-+]\d\d?)?"
        )
        sign = r"(?P<sign>(?<![^\s(\0])(?<!\d\s)[-−+])?"
        # "3M" and "100m" have other meanings, so a short scale needs a currency.
        long_scales = [x for x in formats.scales if len(x) > 2 or not x.isascii()]
        # In "5–10 million", the first number is not 5.
        scaled_range = rf"\s?(?:[-–]|to)\s?[\d.,]{{1,9}}\s{_join_spellings(long_scales)}"
        scale, currency_scale = (
            rf"(?:{OPTIONAL_SPACE}(?P<scale>{_join_spellings(scales)}){WORD_END}|(?!{scaled_range}))"
            for scales in (long_scales, formats.scales)
        )
        currency = _join_spellings(formats.currencies.keys() - AMBIGUOUS_UNITS)
        unit = _join_spellings(formats.units.keys() - AMBIGUOUS_UNITS)
        return [
            rf"{sign}(?P<unit>{currency})\s?{amount}{currency_scale}",
            rf"{sign}{amount}{scale}(?:-|{OPTIONAL_SPACE})(?!{currency}\s?\d)(?P<unit>{unit})"
            r"(?![/'’]\w)",
            # Not the number in "COVID-19" or ".5", though "mid-2003" and "c.1680" have a year.
            rf"(?:(?<![^\W\d]-)(?<!\.)|(?=[12]\d{{3}})){sign}{amount}{scale}",
        ]

    def _parse_date(self, match: re.Match[str]) -> list[Span]:
        fields = match.groupdict()
        if "year" not in fields:
            return []
        year, month, day = int(fields["year"]), fields.get("month"), fields.get("day")
        if fields.get("era") and self._formats.eras[_normalize_spaces(fields["era"])]:
            year = 1 - year
        month_number = self._formats.months.get(_normalize_spaces(month or ""), month)
        # A range of days, as in "4–5 June 1942", has the precision of its month.
        parts = year, month_number, None if fields.get("last_day") else day
        return _build_spans(match, build_date(*(int(x) for x in parts if x is not None)))

    def _parse_numeric_date(self, match: re.Match[str]) -> list[Span]:
        """If the order of day and month is undecided, only the year is certain."""
        a, b, year = map(int, match.groups())
        orders = {True: [(b, a)], False: [(a, b)], None: [(a, b), (b, a)]}[self._formats.day_first]
        dates = {build_date(year, *order) for order in orders} - {None}
        date = build_date(year) if len(dates) > 1 else next(iter(dates), None)
        return _build_spans(match, date)

    def _parse_year_range(self, match: re.Match[str]) -> list[Span]:
        """Read "1939–45" as two years, "1867-11" as a month, and "2004-05" as its first year."""
        year, end = map(int, match.groups())
        last_year = year + (end - year) % 100
        is_range = 0 < last_year - year <= (60 if end > year % 100 else 10)
        month = build_date(year, end) if "-" in match[0] else None
        if month and not is_range:
            return _build_spans(match, month)
        spans = _build_spans(match, build_date(year), "year")
        if is_range and not month:
            spans += _build_spans(match, build_date(last_year), "end")
        return spans

    def _parse_quantity(self, match: re.Match[str]) -> list[Span]:
        if match[0].isdecimal() and len(match[0]) == 4 and int(match[0]) in YEARS:
            return _build_spans(match, build_date(int(match[0])))
        fields, digits = match.groupdict(""), re.sub(r"\D", "", match["integer"])
        if len(digits) > 1 and not int(digits[0]):  # a code, such as 007
            return []
        sign = "-" if fields["sign"] in ("-", "−") else ""
        amount = Decimal(f"{sign}{digits}.{fields['fraction']}{fields['exponent']}")
        amount = amount.scaleb(self._formats.scales.get(_normalize_spaces(fields["scale"]), 0))
        unit = self._formats.units.get(_normalize_spaces(fields.get("unit", "")))
        return _build_spans(match, build_number(amount, unit))


@cache
def get_parser(language: str) -> ValueParser:
    return ValueParser(load_formats(language))


@cache
def get_column_parser(language: str, is_continental: bool) -> ValueParser:
    """Return a parser of `1.234,5` and `31/12/2024`, or else of `1,234.5` and `12/31/2024`."""
    formats = load_formats(language)
    decimal, group = ",." if is_continental else ".,"
    return ValueParser(
        replace(formats, day_first=is_continental, decimal_symbol=decimal, group_symbol=group)
    )


def _build_spans(match: re.Match[str], value: Value | None, group: str | int = 0) -> list[Span]:
    return [(*match.span(group), value)] if value else []


def _normalize_spaces(text: str) -> str:
    return " ".join(text.split())


def _join_spellings(spellings: Iterable[str]) -> str:
    """Return an expression for the longest of `spellings`, factored by their first character."""
    ordered = sorted(set(spellings), key=lambda text: (text[0], -len(text), text))
    branches = (
        f"{re.escape(initial)}(?:{'|'.join(re.escape(text[1:]) for text in group)})"
        for initial, group in groupby(ordered, key=lambda text: text[0])
    )
    return f"(?:{'|'.join(branches) or '(?!)'})".replace("\\ ", r"\s")
