"""Export of facts to graph stores: RDF with provenance, and CSV files for Neo4j's importer."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
from pyoxigraph import Literal, NamedNode, Triple, serialize

from factloom.data.values import DATE, Value, parse_value, split_date, split_number
from factloom.errors import FactloomError
from factloom.io.files import get_extension, open_atomic
from factloom.io.kg.neo4j import EXPORT_LABEL, VALUE_ID_PREFIX
from factloom.io.kg.rdf import FACT_IRI_PREFIX, OWN_ID, RDF_FORMATS
from factloom.io.kg.rdf_literals import build_literal
from factloom.io.results import iterate_records
from factloom.io.verdict_sheets import TRIPLE, compute_fact_code

NEO4J = ".neo4j"  # the extension of an output directory
VALUE_LABEL = "Value"
VALUE_PROPERTIES = ("date:date", "number:double", "unit")
PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "prov": "http://www.w3.org/ns/prov#",
    "schema": "http://schema.org/",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "factloom": "urn:factloom:term:",
}
# Without `//`, only a known scheme in lower case tells an IRI from an id such as MESH:D001241.
IRI = re.compile(
    r"[A-Za-z][\w+.-]*://|(?i:urn):|geo:-?\d|file:/|data:.*,"
    r"|(acct|ark|did|doi|hdl|info|magnet|mailto|news|pkg|sips?|sms|swh|tag|tel|xmpp):"
)


def check_base(base: str) -> None:
    try:
        NamedNode(f"{base}x")
    except ValueError:
        problem = f"The base {base!r} is not an IRI. Write it as https://example.org/id/."
        raise FactloomError(problem) from None


def write_rdf(facts: pa.Table, path: Path, base: str = OWN_ID) -> None:
    """Write each fact as a triple, and as an rdf:Statement that is derived from its sentences.

    Ids that are not IRIs are appended to `base`. A value is a typed literal, and its unit is the
    schema:unitText of the rdf:Statement.
    """
    with open_atomic(path) as file:
        serialize(
            _generate_triples(facts, base),
            file,
            RDF_FORMATS[get_extension(path)],
            prefixes=PREFIXES,
        )


def write_neo4j(facts: pa.Table, directory: Path) -> None:
    """Write `nodes.csv` and `relationships.csv` to `directory`.

    A value is a node with `VALUE_LABEL`, so that its relationship has the fact's properties.
    Formulas are not escaped: these files are for the importer, not for a spreadsheet.
    """

    def build_relationship(fact: dict[str, Any]) -> list[Any]:
        evidence = fact["evidence"][0] if fact["evidence"] else {}
        value = _get_tail_value(fact)
        return [
            fact["head"],
            fact["relation"],
            _get_value_node_id(value) if value else fact["tail"],
            *(fact[name] for name in ("relation_name", "probability", "score")),
            str(fact["accepted"]).lower(),
            evidence.get("document"),
            evidence.get("sentence"),
        ]

    values = dict.fromkeys(filter(None, map(_get_tail_value, iterate_records(facts))))
    properties = VALUE_PROPERTIES if values else ()
    nodes = (
        [identifier, identifier, name, EXPORT_LABEL, *[None] * len(properties)]
        for identifier, name in _collect_names(facts, ("head", "tail")).items()
    )
    header = [":ID", "identifier", "name", ":LABEL", *properties]
    _write_csv(directory / "nodes.csv", header, chain(nodes, map(_build_value_node, values)))
    header = [":START_ID", ":TYPE", ":END_ID", "name", "probability:double", "score:double"]
    header += ["accepted:boolean", "document", "sentence"]
    _write_csv(
        directory / "relationships.csv", header, map(build_relationship, iterate_records(facts))
    )


def _write_csv(path: Path, header: list[str], rows: Iterable[list[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def _get_tail_value(fact: dict[str, Any]) -> Value | None:
    """Return the tail of `fact` if it is a value, and None if it is an entity."""
    if fact["tail_kind"] != "value":
        return None
    if not (value := parse_value(fact["tail"], fact["tail_type"])):
        problem = f"The tail {fact['tail']!r} is not a {fact['tail_type'] or 'value'}."
        raise FactloomError(f"{problem} Write it as 1867-11-07, 2.5 or 1200 km.")
    return value


def _get_value_node_id(value: Value) -> str:
    return f"{VALUE_ID_PREFIX}{value.type}:{value.id}"


def _build_value_node(value: Value) -> list[Any]:
    """Return a row of `nodes.csv`. A Neo4j date has a day, so a year or month gets its first."""
    if value.type == DATE:
        properties = [value.id + "-01" * (3 - len(split_date(value.id))), None, None]
    else:
        properties = [None, *split_number(value.id)]
    return [_get_value_node_id(value), value.id, value.id, VALUE_LABEL, *properties]


def _collect_names(facts: pa.Table, roles: Iterable[str]) -> dict[str, str]:
    """Map the ids in the columns `roles` of `facts` to their names. Values are omitted."""
    names: dict[str, str] = {}
    for role in roles:
        rows = facts.select([role, f"{role}_name"])
        if role == "tail":
            rows = rows.filter(pc.not_equal(facts["tail_kind"], "value"))
        names.update(zip(*rows.to_pydict().values(), strict=True))
    return names


def _generate_triples(facts: pa.Table, base: str) -> Iterator[Triple]:
    def build_node(identifier: str) -> NamedNode:
        if IRI.match(identifier):
            with suppress(ValueError):
                return NamedNode(identifier)
        return NamedNode(base + quote(identifier, safe=""))

    for fact in iterate_records(facts):
        triple = [fact[role] for role in TRIPLE]
        head, relation = map(build_node, triple[:2])
        value = _get_tail_value(fact)
        tail = build_literal(value) if value else build_node(fact["tail"])
        statement = NamedNode(FACT_IRI_PREFIX + compute_fact_code(*triple))
        sources = {
            NamedNode(f"{statement.value}:{index}"): evidence
            for index, evidence in enumerate(fact["evidence"])
        }
        yield Triple(head, relation, tail)
        yield from _describe_subject(
            statement,
            ("rdf:type", _expand_term("rdf:Statement")),
            ("rdf:subject", head),
            ("rdf:predicate", relation),
            ("rdf:object", tail),
            ("schema:unitText", (split_number(value.id)[1] or None) if value else None),
            *((f"factloom:{name}", fact[name]) for name in ("probability", "score", "accepted")),
            *(("prov:wasDerivedFrom", source) for source in sources),
        )
        for source, evidence in sources.items():
            yield from _describe_subject(
                source,
                ("prov:value", evidence["sentence"]),
                *(
                    (f"factloom:{name}", evidence[name])
                    for name in ("document", "offset", "support")
                ),
            )
    for identifier, name in _collect_names(facts, TRIPLE).items():
        yield from _describe_subject(build_node(identifier), ("rdfs:label", name))


def _describe_subject(subject: NamedNode, *properties: tuple[str, Any]) -> Iterator[Triple]:
    for name, value in properties:
        if value is not None:
            yield Triple(
                subject,
                _expand_term(name),
                value if isinstance(value, NamedNode | Literal) else Literal(value),
            )


def _expand_term(name: str) -> NamedNode:
    prefix, local = name.split(":")
    return NamedNode(PREFIXES[prefix] + local)
