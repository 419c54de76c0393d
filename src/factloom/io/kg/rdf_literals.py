"""Conversion between values and typed RDF literals."""

import re

from pyoxigraph import Literal, NamedNode

from factloom.data.values import DATE, NUMBER, Value, parse_value, split_date, split_number

XSD = "http://www.w3.org/2001/XMLSchema#"
DATE_TYPES = ("gYear", "gYearMonth", "date", "dateTime", "dateTimeStamp")  # by precision
NUMBER_TYPES = (
    *("decimal", "integer", "double", "float", "long", "int", "short", "byte"),
    *(f"{sign}Integer" for sign in ("positive", "nonPositive", "negative", "nonNegative")),
    *(f"unsigned{size}" for size in ("Long", "Int", "Short", "Byte")),
)
DATATYPES_BY_IRI = {XSD + name: DATE for name in DATE_TYPES} | {
    XSD + name: NUMBER for name in NUMBER_TYPES
}
# These describe an ontology or a Wikibase's records, and not an entity.
METADATA_PREDICATE = re.compile(
    r"http://(wikiba\.se/ontology#|www\.w3\.org/2002/07/owl#|schema\.org/(version|dateModified)$)"
)
WIKIBASE_PROPERTY = re.compile(r"(.*[/:])?P\d+")


def parse_literal(literal: Literal, predicate: str) -> Value | None:
    """Return the date or number of a typed `literal`, or None if it is neither."""
    datatype = DATATYPES_BY_IRI.get(literal.datatype.value)
    if datatype is None or METADATA_PREDICATE.match(predicate):
        return None
    text = restore_wikibase_precision(literal.value.strip(), predicate)
    if datatype == DATE and re.fullmatch(r"-?\d{1,3}", text):  # a gYear without its padding
        text = text.zfill(4 + text.startswith("-"))
    return None if datatype == NUMBER and " " in text else parse_value(text, datatype)


def restore_wikibase_precision(text: str, relation: str) -> str:
    """Return the year or the month for the timestamp `text` of its first day.

    A Wikibase's direct statements and query results omit the precision of a date.
    """
    if text.endswith("-01T00:00:00Z") and WIKIBASE_PROPERTY.fullmatch(relation):
        return text.removesuffix("-01T00:00:00Z").removesuffix("-01")
    return text


def build_literal(value: Value) -> Literal:
    """Return `value` as a typed literal, without its unit."""
    if value.type == DATE:
        text, name = value.id, DATE_TYPES[len(split_date(value.id)) - 1]
    else:
        text, _ = split_number(value.id)
        name = "decimal" if "." in text else "integer"
    return Literal(text, datatype=NamedNode(XSD + name))
