"""The words and formats of dates and numbers in a language, from the CLDR data in Babel."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from babel import Locale, UnknownLocaleError
from babel.numbers import get_currency_name, get_decimal_symbol, get_group_symbol
from babel.units import format_unit

T = TypeVar("T")

# From a CLDR unit to the symbol in a value's id. Stored graphs have these symbols.
UNIT_SYMBOLS = {
    f"{category}-{unit}": symbol
    for category, units in {
        "length": "kilometer=km meter=m centimeter=cm millimeter=mm micrometer=μm nanometer=nm "
        "mile=mi yard=yd foot=ft inch=in nautical-mile=nmi light-year=ly",
        "area": "square-kilometer=km² square-meter=m² hectare=ha square-mile=mi² acre=ac "
        "square-foot=ft²",
        "volume": "cubic-kilometer=km³ cubic-meter=m³ cubic-centimeter=cm³ liter=L milliliter=mL "
        "gallon=gal",
        "mass": "tonne=t kilogram=kg gram=g milligram=mg microgram=μg pound=lb ounce=oz dalton=Da",
        "duration": "year=yr month=mo week=wk day=d hour=h minute=min second=s millisecond=ms",
        "speed": "kilometer-per-hour=km/h meter-per-second=m/s mile-per-hour=mph knot=kn",
        "power": "gigawatt=GW megawatt=MW kilowatt=kW watt=W horsepower=hp",
        "energy": "kilowatt-hour=kWh kilocalorie=kcal kilojoule=kJ",
        "electric": "volt=V",
        "frequency": "gigahertz=GHz megahertz=MHz kilohertz=kHz hertz=Hz",
        "digital": "terabyte=TB gigabyte=GB megabyte=MB kilobyte=kB",
        "temperature": "celsius=°C fahrenheit=°F",
        "concentr": "percent=%",
    }.items()
    for unit, symbol in (item.split("=") for item in units.split())
}
PLURAL_SAMPLES = (1, 2, 5, 1.5)  # counts that select a language's plural forms
ENGLISH_VARIANTS = ("en_GB", "en_CA", "en_AU", "en")  # for "metres", "Sept" and "bn"


@dataclass(frozen=True)
class LocaleFormats:
    """Each mapping's keys are spellings, with single spaces."""

    months: dict[str, int]
    eras: dict[str, bool]  # whether it is before the common era
    date_patterns: list[str]  # in CLDR's syntax
    day_first: bool | None  # in a date such as 01/02/2024; None if the language does not decide it
    decimal_symbol: str
    group_symbol: str
    scales: dict[str, int]  # the power of ten of "million"
    units: dict[str, str]
    currencies: dict[str, str]  # the ISO 4217 code of a symbol or code, which may be a prefix
    is_english: bool


@cache
def load_formats(language: str) -> LocaleFormats:
    """Return the formats of the BCP 47 tag `language`, or neutral ones if CLDR lacks it."""
    locale = _find_locale(language)
    is_english = locale.language == "en"
    locales = [*map(Locale.parse, ENGLISH_VARIANTS if is_english else ()), locale]
    skeletons = locale.datetime_skeletons
    patterns = [locale.date_formats["long"], *map(skeletons.get, ("yMMMd", "yMMMM", "yMMM"))]
    field_order = re.sub("[^dMy]", "", locale.date_formats["short"].pattern)
    is_undecided = field_order[0] == "y" or (is_english and not locale.territory)
    eras = {name: not era for era, name in locale.eras["abbreviated"].items()}
    currencies = dict(_list_currency_symbols(locale))
    return LocaleFormats(
        months=_index_spellings(item for x in locales for item in _list_months(x)),
        eras=_index_spellings((eras | {"BCE": True, "CE": False}).items()),
        date_patterns=[pattern.pattern for pattern in patterns if pattern],
        day_first=None if is_undecided else field_order[0] == "d",
        decimal_symbol=get_decimal_symbol(locale),
        group_symbol=get_group_symbol(locale),
        scales=_index_spellings(item for x in locales for item in _list_scales(x)),
        units=_index_spellings(item for x in locales for item in _list_units(x)) | currencies,
        currencies=currencies,
        is_english=is_english,
    )


def _find_locale(language: str) -> Locale:
    subtags = language.split("-")
    for count in range(len(subtags), 0, -1):
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse("_".join(subtags[:count]))
    return Locale("root")


def _index_spellings(items: Iterable[tuple[str, T]]) -> dict[str, T]:
    return {" ".join(spelling.split()): meaning for spelling, meaning in items if spelling.strip()}


def _list_months(locale: Locale) -> Iterator[tuple[str, int]]:
    for context in ("format", "stand-alone"):
        for width in ("abbreviated", "wide"):
            for month, name in locale.months[context][width].items():
                name = name.removesuffix(".")
                for spelling in (name, name.capitalize(), name.upper()):
                    yield spelling, month


def _list_scales(locale: Locale) -> Iterator[tuple[str, int]]:
    """Yield the suffixes of compact numbers: the pattern `00 million` of 10⁷ gives 6."""
    for width in ("short", "long"):
        for patterns in locale.compact_decimal_formats[width].values():
            for magnitude, pattern in patterns.items():
                if match := re.fullmatch(r"(0+)([^0;]+)", pattern.pattern.replace("'", "")):
                    yield match[2], len(magnitude) - len(match[1])


def _list_units(locale: Locale) -> Iterator[tuple[str, str]]:
    for unit, symbol in UNIT_SYMBOLS.items():
        for count in PLURAL_SAMPLES:
            for length in ("short", "long"):
                text = format_unit(count, unit, length, format="0", locale=locale)
                if match := re.fullmatch(r"\d(\D+)", text):
                    yield match[1], symbol
    for symbol in UNIT_SYMBOLS.values():
        yield symbol, symbol
        yield symbol.translate(str.maketrans("²³μ", "23µ")), symbol
    for code, symbol in Locale("en").currency_symbols.items():
        if symbol != code:  # a widely used currency
            yield from ((get_currency_name(code, count, locale), code) for count in PLURAL_SAMPLES)


def _list_currency_symbols(locale: Locale) -> Iterator[tuple[str, str]]:
    yield "US$", "USD"
    for source in (Locale("en"), locale):
        for code, symbol in source.currency_symbols.items():
            yield from ((code, code), (" ".join(symbol.split()), code))
