"""Reader and writer for OpenNRE's layout: one JSON object per sentence, pair and relation."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from factloom.data.bags import NA, Bags
from factloom.errors import InputError
from factloom.io.blocks import ROUNDED_ADVICE
from factloom.io.datasets.instances import Argument, Instance, matches_name
from factloom.io.grids import ROUNDED_NUMBER, format_cell
from factloom.io.normalization import normalize_header_name, normalize_name
from factloom.io.tables import read_json_lines

STANDARD_KEYS = {"h", "t", "relation"}
KEY_SYNONYMS = {"head": "h", "subject": "h", "tail": "t", "object": "t", "predicate": "relation"}
KEY_SYNONYMS |= {"sentence": "text", "tokens": "token"}


def read_opennre(path: Path, labeled: bool) -> Iterator[Instance]:
    for line_number, record in read_json_lines(path):
        try:
            instance = parse_opennre_record(record, labeled)
        except ValueError as error:
            raise InputError(path, str(error), line_number) from None
        yield instance


def parse_opennre_record(record: dict[str, Any], has_labels: bool) -> Instance:
    """Convert one JSON object to an instance. Raises ValueError if `record` is malformed."""
    if not (record.keys() >= STANDARD_KEYS and ("text" in record or "token" in record)):
        record = _normalize_keys(record)
    text, head, tail = _parse_arguments(record)
    labels = _parse_labels(record) if has_labels else []
    return Instance(text, head, tail, labels, str(record.get("document") or "") or None)


def _normalize_keys(record: dict[str, Any]) -> dict[str, Any]:
    return {_normalize_key(key): value for key, value in record.items()} | record


@lru_cache(256)
def _normalize_key(key: str) -> str:
    return KEY_SYNONYMS.get(normalize_header_name(key), normalize_header_name(key))


def _parse_arguments(record: dict[str, Any]) -> tuple[str, Argument, Argument]:
    """Return the sentence of `record`, and its head and tail with character offsets."""
    text, tokens = _parse_text(record)
    try:
        return (
            text,
            _parse_argument(record, "h", text, tokens),
            _parse_argument(record, "t", text, tokens),
        )
    except ValueError:
        if tokens or unicodedata.is_normalized("NFC", text):
            raise
    # Accents may have been decomposed after the offsets were computed.
    return _parse_arguments(record | {"text": unicodedata.normalize("NFC", text)})


def _parse_text(record: dict[str, Any]) -> tuple[str, list[str] | None]:
    if isinstance(text := record.get("text"), str):
        return text, None
    tokens = record.get("token")
    if isinstance(tokens, list) and all(isinstance(token, str) for token in tokens):
        return " ".join(tokens), tokens
    raise ValueError("no sentence. Give it as a string 'text' or as a list of strings 'token'.")


def _parse_argument(
    record: dict[str, Any], key: str, text: str, tokens: list[str] | None
) -> Argument:
    try:
        start, end = (mention := record[key])["pos"]
    except (LookupError, TypeError, ValueError):
        start = end = None
    if not (isinstance(start, int) and isinstance(end, int)):
        example = '{"id": "Q90", "name": "Paris", "pos": [0, 5]}'
        raise ValueError(f"{key!r} is missing or malformed. Write it as {example}.")
    length, unit = (len(text), "characters") if tokens is None else (len(tokens), "tokens")
    if not 0 <= start < end <= length:
        raise ValueError(
            f"{key!r} has pos [{start}, {end}], in a sentence of {length} {unit}. "
            "Count from 0, with the end one past the last."
        )
    if tokens is not None:
        start, end = sum(map(len, tokens[:start])) + start, sum(map(len, tokens[:end])) + end - 1
    if not (span_text := text[start:end]).strip():
        raise ValueError(f"{key!r} covers only white space. Correct its pos.")
    name, entity = str(mention.get("name") or span_text), mention.get("id")
    if not matches_name(span_text, name):
        raise ValueError(
            f"{key!r} is named {name!r:.60}, but its pos covers {span_text!r:.60}. "
            "Correct the pos, or omit the name if it differs from the text of the sentence."
        )
    if isinstance(entity, float) and re.match(ROUNDED_NUMBER, format_cell(entity)):
        raise ValueError(f"{key!r} has the id {entity}, {ROUNDED_ADVICE}")
    entity_id = normalize_name("" if entity is None else format_cell(entity))
    return entity_id or normalize_name(name), name, start, end


def _parse_labels(record: dict[str, Any]) -> list[str]:
    labels = record.get("anno_relation_list") or [record.get("relation")]
    if not isinstance(labels, list) or not all(
        isinstance(label, str) and label.strip() for label in labels
    ):
        raise ValueError(f"no relation. Give its name as 'relation', or {NA!r} for none.")
    return list(map(normalize_name, labels))


def to_opennre_records(bags: Bags) -> Iterator[dict[str, Any]]:
    texts, documents = (bags.sentences[column].to_pylist() for column in ("text", "document"))
    ids, pairs = bags.entities["id"].to_pylist(), bags.pairs.tolist()
    labels, offsets = bags.labels.values.tolist(), bags.labels.offsets.tolist()
    for bag, (sentence, *spans) in zip(bags.rows.row_ids, bags.rows.values.tolist(), strict=True):
        text = texts[sentence]
        arguments = {
            key: {"id": ids[entity], "name": text[span[0] : span[1]], "pos": span}
            for key, entity, span in zip("ht", pairs[bag], (spans[:2], spans[2:]), strict=True)
        }
        relations = [bags.relations[label] for label in labels[offsets[bag] : offsets[bag + 1]]]
        for relation in relations or [NA]:
            yield {"text": text, "relation": relation, **arguments, "document": documents[sentence]}
