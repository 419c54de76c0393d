"""Readers for PubTator and DocRED, whose documents include their mentions and facts.

Such a file serves as a corpus, as a graph and as bags.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, permutations
from pathlib import Path
from typing import Any, NamedTuple

from factloom.data.segmentation import find_sentence_starts
from factloom.data.spans import find_nearest_spans
from factloom.errors import InputError
from factloom.io.datasets.instances import Instance, matches_name
from factloom.io.datasets.pubtator_ids import parse_ids, resolve_relation
from factloom.io.files import read_json_list, read_lines
from factloom.io.normalization import normalize_name
from factloom.utils.progress import log

OFFSET = re.compile(r"\d{1,18}")


class Mention(NamedTuple):
    start: int  # half-open character offsets into the document
    end: int
    entity: str


@dataclass
class AnnotatedDocument:
    id: str
    text: str
    mentions: list[Mention] = field(default_factory=list)
    names: list[tuple[str, str, str | None]] = field(default_factory=list)  # id, name, type
    facts: list[tuple[str, str, str]] = field(default_factory=list)
    sentence_starts: list[int] | None = None  # character offsets, if the file has them


def read_pubtator(path: Path) -> Iterator[AnnotatedDocument]:
    document, unlinked_count = None, 0
    # `relations` and `entity_by_raw_id` cover the current document.
    relations: list[list[str]] = []
    entity_by_raw_id: dict[str, str] = {}
    types_by_numeric_id: dict[str, set[str]] = {}

    def finish_document() -> Iterator[AnnotatedDocument]:
        if document:
            document.facts = [
                fact for row in relations for fact in resolve_relation(row, entity_by_raw_id)
            ]
            yield document
        relations.clear()
        entity_by_raw_id.clear()

    for line_number, line in enumerate(read_lines(path), 1):
        line = line.rstrip("\r\n")
        if passage := re.match(r"([^\s|]+)\|([ta])\|", line):
            if passage[2] == "t":
                yield from finish_document()
                document = AnnotatedDocument(passage[1], line[passage.end() :])
                continue
            if document and document.id == passage[1]:
                document.text += "\n" + line[passage.end() :]
                continue
        if not line.strip():
            continue
        document_id, *fields = map(normalize_name, line.split("\t"))
        if not document or document_id != document.id or len(fields) < 3:
            problem = "not a mention or relation of the title above. Separate its fields by tabs."
            raise InputError(path, problem, line_number)
        if not all(map(OFFSET.fullmatch, fields[:2])):
            if not all(fields[:3]) or fields[0].isdecimal():
                problem = "an invalid row. Give a mention's two offsets, or a relation and two ids."
                raise InputError(path, problem, line_number)
            relations.append(fields)
            continue
        start, end, text, entity_type, ids, composite_names = [*fields, "", "", ""][:6]
        if not matches_name(document.text[int(start) : int(end)], text):
            _restore_text(document)
        span_text = document.text[int(start) : int(end)]
        if not text or not matches_name(span_text, text) or not span_text.strip():
            problem = f"{text!r} is given, but its offsets cover {span_text!r:.60}. Correct them."
            raise InputError(path, problem, line_number)
        entities = parse_ids(ids, entity_type)
        part_names = composite_names.split("|") if composite_names else []
        names = part_names if len(part_names) == len(entities) else [text] * len(entities)
        for (raw_id, entity), name in zip(entities, names, strict=True):
            if entity in ("", "-", "-1"):
                unlinked_count += 1
            else:
                document.mentions.append(Mention(int(start), int(end), entity))
                document.names.append((entity, name or text, entity_type or None))
                # A gene takes precedence over a species with the same number.
                if raw_id not in entity_by_raw_id or raw_id == entity:
                    entity_by_raw_id[raw_id] = entity
                if entity_type and entity.isdecimal():
                    types_by_numeric_id.setdefault(entity, set()).add(entity_type)
    yield from finish_document()
    if ambiguous_ids := [entity for entity, types in types_by_numeric_id.items() if len(types) > 1]:
        message = "%s: %d numeric ids, such as %s, have several types. Each is read as one entity"
        log.warning(message, path.name, len(ambiguous_ids), ambiguous_ids[0])
    if unlinked_count:
        log.info("%s: skipped %d mentions that have no id", path.name, unlinked_count)


def _restore_text(document: AnnotatedDocument) -> None:
    """Strip trailing spaces and compose accents, unless that changes an earlier mention.

    An editor may add either, which shifts the text relative to its offsets.
    """
    text = unicodedata.normalize("NFC", "\n".join(map(str.rstrip, document.text.split("\n"))))
    if all(text[start:end] == document.text[start:end] for start, end, _ in document.mentions):
        document.text = text


def read_docred(path: Path) -> Iterator[AnnotatedDocument]:
    """Yield the documents of a DocRED file. Entities have no ids there, and get `title#number`."""
    titles = {""}
    for number, record in enumerate(read_json_list(path), 1):
        try:
            if (title := normalize_name(str(record.get("title") or ""))) in titles:
                title = f"{title or path.name}:{number}"
            titles.add(title)
            yield _parse_docred_document(record, title)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            problem = (
                f"not in DocRED's layout ({error}). Give 'sents', a 'vertexSet' whose 'sent_id' "
                "and 'pos' lie within them, and 'labels' with 'h', 'r' and 't'."
            )
            raise InputError(path, problem, number, "document") from None


def _parse_docred_document(record: dict[str, Any], title: str) -> AnnotatedDocument:
    sentences = [" ".join(tokens) for tokens in record["sents"]]
    starts = list(accumulate((len(sentence) + 1 for sentence in sentences[:-1]), initial=0))
    document = AnnotatedDocument(title, " ".join(sentences), sentence_starts=starts)
    ids = {index: f"{document.id}#{index}" for index in range(len(record["vertexSet"]))}
    for entity, mentions in zip(ids.values(), record["vertexSet"], strict=True):
        for mention in mentions:
            (first_token, end_token), sentence = mention["pos"], mention["sent_id"]
            tokens = record["sents"][sentence]
            name = " ".join(tokens[first_token:end_token])
            if not 0 <= first_token < end_token <= len(tokens) or sentence < 0 or not name:
                raise ValueError(mention)
            start = starts[sentence] + sum(map(len, tokens[:first_token])) + first_token
            document.mentions.append(Mention(start, start + len(name), entity))
            entity_type = normalize_name(mention.get("type") or "") or None
            document.names.append(
                (entity, normalize_name(mention.get("name") or name), entity_type)
            )
    document.facts = [
        (ids[label["h"]], normalize_name(label["r"]), ids[label["t"]])
        for label in record.get("labels", [])
    ]
    if not all(relation for _, relation, _ in document.facts):
        raise ValueError("an empty relation")
    return document


ANNOTATED_READERS: dict[str | None, Callable[[Path], Iterator[AnnotatedDocument]]] = {
    "pubtator": read_pubtator,
    "docred": read_docred,
}


def build_annotated_instances(
    path: Path, documents: Iterable[AnnotatedDocument]
) -> Iterator[Instance]:
    """Yield an instance for each ordered pair in each sentence, with its document's labels."""
    skipped_count = 0
    for document in documents:
        labels: dict[tuple[str, str], list[str]] = {}
        for head, relation, tail in document.facts:
            labels.setdefault((head, tail), []).append(relation)
        unmatched_pairs = set(labels)
        for text, spans in _group_spans_by_sentence(document):
            for head, tail in permutations(spans, 2):
                gap, head_span, tail_span = find_nearest_spans(spans[head], spans[tail])
                if gap >= 0:
                    unmatched_pairs.discard((head, tail))
                    yield Instance(
                        text,
                        (head, text[head_span[0] : head_span[1]], *head_span),
                        (tail, text[tail_span[0] : tail_span[1]], *tail_span),
                        labels.get((head, tail), ["NA"]),
                        document.id,
                    )
        skipped_count += sum(len(labels[pair]) for pair in unmatched_pairs)
    if skipped_count:
        message = "%s: skipped %d facts whose head and tail share no sentence"
        log.warning(message, path.name, skipped_count)


def _group_spans_by_sentence(
    document: AnnotatedDocument,
) -> Iterator[tuple[str, dict[str, list[tuple[int, int]]]]]:
    """Yield the text of each sentence that has mentions, and each entity's spans in it."""
    text, mentions = document.text, sorted(set(document.mentions))
    mention_offsets = {offset for start, end, _ in mentions for offset in range(start + 1, end)}
    starts = sorted(
        {*(document.sentence_starts or find_sentence_starts(text, "en")), len(text)}
        - mention_offsets
    )
    if document.sentence_starts is None:  # a title may lack a period
        starts = sorted({*starts, text.find("\n") + 1} - mention_offsets)
    spans_by_sentence: dict[int, dict[str, list[tuple[int, int]]]] = {}
    for start, end, entity in mentions:
        origin = starts[sentence := bisect_right(starts, start) - 1]
        spans = spans_by_sentence.setdefault(sentence, {})
        spans.setdefault(entity, []).append((start - origin, end - origin))
    for sentence, spans in spans_by_sentence.items():
        yield text[starts[sentence] : starts[sentence + 1]].rstrip(), spans
