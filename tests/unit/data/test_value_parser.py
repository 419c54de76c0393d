"""The spellings of dates and quantities."""

import pytest
from babel.dates import format_date
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from factloom.data.locales import UNIT_SYMBOLS
from factloom.data.value_parser import get_parser
from factloom.data.values import YEARS, parse_value

LANGUAGES = st.sampled_from(["en", "en-GB", "de", "fr", "es", "pt-BR", "ru", "pl", "hu", "ja"])


def find_values(text, language="en"):
    parser = get_parser(language)
    spellings = parser.pattern.findall(text)
    return [value for spelling in spellings for _, _, value in parser.parse_spelling(spelling)]


def find_ids(text, language="en"):
    return [value.id for value in find_values(text, language)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7 November 1867, or November 7, 1867", ["1867-11-07"] * 2),
        ("Nov. 7th 1867 and the 7th of November, 1867", ["1867-11-07"] * 2),
        ("1867-11-07T10:00:00Z, 1867-11, November 1867", ["1867-11-07", "1867-11", "1867-11"]),
        ("(1867–1934) (1867 -1934)", ["1867", "1934"] * 2),
        ("1939–45 and 1999/00", ["1939", "1945", "1999", "2000"]),
        ("4–5 June 1942", ["1942-06"]),
        ("13/02/2024 and 02/13/2024", ["2024-02-13"] * 2),
        ("15 March 44 BC to AD 79", ["-0043-03-15", "0079"]),
        ("2.5 million, 1,200 km, 45 kilograms", ["2500000", "1200 km", "45 kg"]),
        ("$3 billion, £2.5m, 4 euros", ["3000000000 USD", "2500000 GBP", "4 EUR"]),
        ("-5 °C, 45%, a 10-mile run, 1500 metres", ["-5 °C", "45 %", "10 mi", "1500 m"]),
        ("5 in all, 2 millionaires, in May 300 people", ["5", "2", "300"]),
        ("$5–10 million", ["10000000"]),
        ("the 1990s, COVID-19, 007, 3:45, 1.2.3, 3M, 2 June; 2023-02-29", []),
    ],
)
def test_parser_english_text_gives_canonical_ids(text, expected):
    assert find_ids(text) == expected


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "01/02/2024", ["2024"]),
        ("en", "2004-05", ["2004"]),
        ("en-US", "01/02/2024", ["2024-01-02"]),
        ("en-GB", "01/02/2024", ["2024-02-01"]),
        ("en", "1.234", ["1.234"]),
        ("de", "1.234 und 2,5 Mio. €", ["1234", "2500000 EUR"]),
        ("ru", "в 1867 г. и 1934 года", ["1867", "1934"]),
        ("ja", "1934年に250万人", ["1934", "2500000"]),
        ("bg", "1867 и 12000", ["1867", "12000"]),
        ("tlh", "1867-11-07", ["1867-11-07"]),
    ],
)
def test_parser_ambiguous_form_follows_language_or_keeps_the_year(language, text, expected):
    assert find_ids(text, language) == expected


@given(st.dates().filter(lambda date: date.year >= 1000), LANGUAGES)
def test_parser_localized_date_round_trips(date, language):
    text = format_date(date, "long", language.replace("-", "_"))
    assert find_ids(f"({text})", language) == [date.isoformat()]


@given(st.decimals(-(10**12), 10**12, places=3), LANGUAGES)
def test_parser_localized_quantity_round_trips(amount, language):
    text = format_decimal(amount, locale=language.replace("-", "_"))
    assert find_values(f"({text} kg)", language) == [parse_value(f"{amount} kg")]


def test_parser_unit_symbols_map_to_themselves():
    symbols = sorted(set(UNIT_SYMBOLS.values()) - {"in", "s", "d"})
    assert [find_ids(f"{YEARS.stop} {x}") for x in symbols] == [[f"2100 {x}"] for x in symbols]


@given(st.lists(st.sampled_from([*"0129٣ .,-–/$%e\n", "May", "BC", "km", "1867"])), LANGUAGES)
def test_parser_any_text_gives_canonical_values(parts, language):
    for value in find_values("".join(parts), language):
        assert parse_value(*value) == value
