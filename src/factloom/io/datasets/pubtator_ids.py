"""Parsing of ids and relations in PubTator's dialects: NCBI's exports, tmVar and BioRED."""

import re
from collections.abc import Iterator, Mapping, Sequence

VARIANT = re.compile(r"\w?\|[A-Z][A-Za-z]+\|")  # in `p|SUB|V|600|E`, the bars are part of the id
VARIANT_FIELD = re.compile(r"(^|;) ?(tmVar|HGVS|RS#|VariantGroup|CorrespondingGene):")
SPECIES_TYPES = {"species", "organismtaxon", "organism", "taxon"}
NOVELTY = {"Novel", "No"}  # BioRED's last field; none of its relations has a direction
UNDIRECTED_RELATIONS = {
    *("association", "positive_correlation", "negative_correlation", "bind", "cotreatment"),
    *("comparison", "drug_interaction", "associate", "positive_correlate", "negative_correlate"),
    *("interact", "cotreat", "compare", "drug_interact"),
}


def parse_ids(ids: str, entity_type: str) -> list[tuple[str, str]]:
    """Return the (raw id, canonical id) of each entity in a mention's `ids` field."""
    if ids.isalnum() and not ids.isdecimal():  # the usual case
        return [(ids, ids)]
    if VARIANT_FIELD.search(ids):
        return [(ids, _identify_variant(ids))]
    raw_ids = map(str.strip, re.split("[,;]" if VARIANT.match(ids) else "[|,;]", ids))
    is_species = entity_type.lower() in SPECIES_TYPES  # NCBI numbers both genes and taxa from 1
    return [
        (raw_id, f"NCBITaxon:{raw_id}" if is_species and raw_id.isdecimal() else raw_id)
        for raw_id in raw_ids
    ]


def _split_fields(variant: str) -> list[str]:
    return [field.strip() for field in variant.split(";") if field.strip()]


def _identify_variant(variant: str) -> str:
    """Return the id of `variant`: its change and gene. Other fields vary between its mentions."""
    fields = _split_fields(variant)
    by_key = {field.partition(":")[0]: field for field in fields}
    if "HGVS" not in by_key and "RS#" in by_key:
        return by_key["RS#"]
    change = by_key.get("HGVS") or by_key.get("tmVar") or fields[0]
    return ";".join(dict.fromkeys([change, by_key.get("CorrespondingGene", change)]))


def resolve_relation(
    fields: Sequence[str], entity_by_raw_id: Mapping[str, str]
) -> Iterator[tuple[str, str, str]]:
    """Yield the triples of a relation row. `entity_by_raw_id` is `parse_ids` over its document."""
    relation, head, tail = (
        fields[0],
        *(_resolve_argument(raw_id, entity_by_raw_id) for raw_id in fields[1:3]),
    )
    yield head, relation, tail
    if head != tail and (
        relation.lower() in UNDIRECTED_RELATIONS or NOVELTY.intersection(fields[3:])
    ):
        yield tail, relation, head


def _resolve_argument(identifier: str, entity_by_raw_id: Mapping[str, str]) -> str:
    """Return the canonical id for `identifier`, which may have only some fields of a variant."""
    if identifier in entity_by_raw_id or not VARIANT_FIELD.search(identifier):
        return entity_by_raw_id.get(identifier, identifier)
    fields = set(_split_fields(identifier))
    matches = (
        entity
        for raw_id, entity in entity_by_raw_id.items()
        if fields.issubset(_split_fields(raw_id))
    )
    return next(matches, _identify_variant(identifier))
