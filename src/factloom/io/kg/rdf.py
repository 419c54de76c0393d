"""Reader of RDF statements as triples, literals and entities' names, aliases and types."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import langcodes
import pyarrow as pa
from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, parse

from factloom.errors import InputError
from factloom.io.files import READ_ERRORS, build_read_error, get_extension, open_bytes
from factloom.io.kg.rdf_literals import parse_literal
from factloom.io.kg.schema import TRIPLES, GraphTables, build_literals
from factloom.utils.progress import log

RDF_FORMATS = {".nt": RdfFormat.N_TRIPLES, ".ttl": RdfFormat.TURTLE}
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDF_TYPE = f"{RDF}type"
SKOS, WIKIBASE = "http://www.w3.org/2004/02/skos/core#", "http://wikiba.se/ontology#"
LABEL_PRIORITIES = {  # among labels in one language, the lowest is the main name
    "http://www.w3.org/2000/01/rdf-schema#label": 0,
    f"{SKOS}prefLabel": 0,
    "http://schema.org/name": 1,
    "https://schema.org/name": 1,
    "http://xmlns.com/foaf/0.1/name": 1,
}
ALIAS_PREDICATES = {
    f"{SKOS}altLabel",
    "http://schema.org/alternateName",
    "https://schema.org/alternateName",
}
PROPERTY_TYPES = {
    f"{RDF}Property",
    *(
        f"http://www.w3.org/2002/07/owl#{kind}Property"
        for kind in ("Object", "Datatype", "Annotation")
    ),
    f"{WIKIBASE}Property",
}
# A Wikibase labels `entity/P19`, and states facts with `prop/direct/P19`.
WIKIBASE_PREDICATE = re.compile(r"(.*)/prop/direct/(P\d+)")
WIKIBASE_LINKS = re.compile(
    rf"{WIKIBASE}(directClaim|claim|statement[PV]|qualifier|reference|novalue|propertyType)"
)
# IRI prefixes in an export, for ids that are not IRIs and for the provenance nodes of facts.
OWN_ID, FACT_IRI_PREFIX = "urn:factloom:id:", "urn:factloom:fact:"
# The properties of such a provenance node that give the unit of a number.
UNIT_PROPERTIES = (f"{RDF}subject", f"{RDF}predicate", f"{RDF}object", "http://schema.org/unitText")

Statement = tuple[Any, Any, Any]  # pyoxigraph's terms
Row = dict[str, Any]


class RdfReader:
    """Collects node descriptions over all files of a graph, since labels often have their own."""

    def __init__(self, language: str) -> None:
        self.language = language
        self._labels: defaultdict[str, list[tuple[tuple[int, ...], str]]] = defaultdict(list)
        self._aliases: defaultdict[str, list[str]] = defaultdict(list)
        self._types: defaultdict[str, list[str]] = defaultdict(list)
        self._properties: set[str] = set()  # nodes that are not entities
        self._property_nodes: dict[str, str] = {}  # by predicate, the node that has its labels
        self.paths: list[Path] = []

    def read_tables(self, path: Path, statements: Iterable[Statement]) -> GraphTables:
        """Return the triples and literals among `statements`, and record the descriptions."""
        self.paths.append(path)
        triples: dict[str, list[str]] = {"head": [], "relation": [], "tail": []}
        literals: list[tuple[str, ...]] = []
        provenance: defaultdict[str, dict[str, str]] = defaultdict(dict)
        blank_indices: dict[str, int] = {}
        skipped_counts: Counter[str] = Counter()

        def get_node_id(node: NamedNode | BlankNode) -> str:
            if isinstance(node, NamedNode):
                iri = node.value
                return unquote(iri.removeprefix(OWN_ID)) if iri.startswith(OWN_ID) else iri
            return f"_:{path.name}#b{blank_indices.setdefault(node.value, len(blank_indices))}"

        for subject, relation, value in statements:
            predicate = relation.value
            if not isinstance(subject, (NamedNode, BlankNode)):
                skipped_counts[predicate] += 1
            elif subject.value.startswith(FACT_IRI_PREFIX):
                if predicate in UNIT_PROPERTIES:
                    text = get_node_id(value) if isinstance(value, NamedNode) else value.value
                    provenance[subject.value][predicate] = text
            elif isinstance(value, (NamedNode, BlankNode)):
                if predicate == RDF_TYPE:
                    self._types[get_node_id(subject)].append(get_node_id(value))
                elif WIKIBASE_LINKS.match(predicate):
                    self._properties.update((get_node_id(subject), get_node_id(value)))
                    if predicate == f"{WIKIBASE}directClaim":
                        self._property_nodes[get_node_id(value)] = get_node_id(subject)
                else:
                    triples["head"].append(get_node_id(subject))
                    triples["relation"].append(get_node_id(relation))
                    triples["tail"].append(get_node_id(value))
            elif isinstance(value, Literal) and predicate in LABEL_PRIORITIES:
                rank = _rank_language(value.language, self.language)
                priority = rank, len(self.paths), LABEL_PRIORITIES[predicate]
                self._labels[get_node_id(subject)].append((priority, value.value))
            elif isinstance(value, Literal) and predicate in ALIAS_PREDICATES:
                self._aliases[get_node_id(subject)].append(value.value)
            elif isinstance(value, Literal) and (parsed := parse_literal(value, predicate)):
                literals.append((get_node_id(subject), get_node_id(relation), *parsed))
            else:
                skipped_counts[predicate] += 1
        if skipped_counts:
            message = "%s: skipped %d triples whose literal is no date or number, most with %s"
            log.warning(message, path, skipped_counts.total(), skipped_counts.most_common(1)[0][0])
        self._properties.update(skipped_counts)
        rows = _restore_units(literals, provenance.values())
        return GraphTables(pa.table(triples, TRIPLES), literals=build_literals(rows))

    def describe_nodes(
        self, relation_ids: Collection[str], canonical_ids: Mapping[str, str]
    ) -> tuple[list[Row], list[Row]]:
        """Return the entity rows and the relation rows. Call it after every file is read."""
        properties, relations = {*self._properties, *relation_ids}, []
        for relation in relation_ids:
            node = self._property_nodes.get(relation, relation)
            if node == relation and (direct := WIKIBASE_PREDICATE.fullmatch(relation)):
                node = f"{direct[1]}/entity/{direct[2]}"
            properties.add(node)
            if labels := self._labels.get(relation) or self._labels.get(node):
                relations.append({"id": relation, "name": min(labels)[1]})

        nodes: dict[str, list[str]] = {}  # by entity
        for node in {**self._labels, **self._aliases, **self._types}:
            if node not in properties and PROPERTY_TYPES.isdisjoint(self._types.get(node, ())):
                nodes.setdefault(canonical_ids.get(node, node), []).append(node)
        return [self._describe_entity(*item) for item in nodes.items()], relations

    def _describe_entity(self, entity: str, nodes: list[str]) -> Row:
        labels, aliases, types = [], list[str](), list[str]()
        for node in nodes:
            for (rank, *order), name in self._labels.get(node, ()):
                labels.append((rank, node != entity, order, name))
            aliases += self._aliases.get(node, ())
            types += self._types.get(node, ())
        names = [label[-1] for label in sorted(labels)]
        main_name = names[0] if names else None
        return {"id": entity, "name": main_name, "aliases": names[1:] + aliases, "types": types}


def _restore_units(
    literals: list[tuple[str, ...]], provenance: Iterable[dict[str, str]]
) -> Iterator[tuple[str, ...]]:
    """Yield `literals`, with the units that an export's `provenance` nodes give their numbers."""
    units: defaultdict[tuple[str | None, ...], list[str]] = defaultdict(list)
    for node in provenance:
        *triple, unit = map(node.get, UNIT_PROPERTIES)
        units[tuple(triple)].append(f" {unit}" if unit else "")
    for head, relation, value, datatype in literals:
        for suffix in units.get((head, relation, value), [""]):
            yield head, relation, value + suffix, datatype


@cache
def _rank_language(tag: str | None, language: str) -> int:
    """Rank `tag`: `language` is lowest, then its variants, untagged labels, English, the rest."""
    if tag is None or tag in ("mul", "und"):
        return 1000
    if tag == language.lower():
        return 0
    try:
        distance = langcodes.tag_distance(language, tag)
        primary, expected = (langcodes.Language.get(code).language for code in (tag, language))
    except ValueError:  # well-formed for RDF, but not a BCP 47 tag
        return 1002
    if primary == expected or distance <= 1:  # `no` and `nb` are at distance 1
        return 1 + 2 * distance + ("-" in tag)
    return 1001 if primary == "en" else 1002


def read_statements(path: Path) -> Iterator[Statement]:
    try:
        with open_bytes(path) as file:
            if file.read(3) != b"\xef\xbb\xbf":  # the parser rejects a byte-order mark
                file.seek(0)
            for quad in parse(file, RDF_FORMATS[get_extension(path)], base_iri="file:///"):
                yield quad.subject, quad.predicate, quad.object
    except SyntaxError as error:
        raise InputError(path, f"{error.msg}. Correct the statement.", error.lineno) from None
    except READ_ERRORS as error:
        raise build_read_error(path, error) from None
