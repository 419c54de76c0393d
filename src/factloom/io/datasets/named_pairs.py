"""Readers for datasets that give two entity names and no offsets: Lin et al. 2016, and NYT-H."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from factloom.data.spans import find_nearest_spans
from factloom.errors import InputError
from factloom.io.datasets.instances import Instance
from factloom.io.files import read_lines
from factloom.io.normalization import normalize_name
from factloom.io.tables import read_json_lines
from factloom.utils.progress import log

END_MARKER = "###END###"
ESCAPES = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
ESCAPES |= {"\\/": "/", "\\*": "*", "_": " "}
ESCAPED = re.compile("|".join(map(re.escape, ESCAPES)), re.IGNORECASE | re.ASCII)
MAX_SKIPPED_FRACTION = 0.2  # of the rows; more indicates a misparsed file
VERDICTS = {"yes": True, "no": False, "unk": None}

NumberedInstances = Iterator[tuple[int, Instance]]  # by line number, with placeholder spans
Occurrence = tuple[int, int, int]  # start, end, and how many of the two lie inside a word


def read_lin(path: Path) -> Iterator[Instance]:
    return _locate_arguments(path, _parse_lin_rows(path))


def read_nyt_h(path: Path, labeled: bool) -> Iterator[Instance]:
    return _locate_arguments(path, _parse_nyt_h_rows(path, labeled))


def _parse_lin_rows(path: Path) -> NumberedInstances:
    for line_number, line in enumerate(read_lines(path), 1):
        # Files that were joined without a line break have two rows on one line.
        for part in filter(None, map(str.strip, line.split(END_MARKER))):
            fields = part.split("\t", 5) if part.count("\t") >= 5 else part.split(None, 5)
            if len(fields) < 6 or not all(map(normalize_name, fields)):
                problem = (
                    "not a row of bags. Give head id, tail id, head name, tail name, relation and "
                    "sentence, with tabs between them."
                )
                raise InputError(path, problem, line_number)
            head, tail, head_name, tail_name, relation, text = map(normalize_name, fields)
            arguments = (head, head_name, 0, 0), (tail, tail_name, 0, 0)
            yield line_number, Instance(text, *arguments, [relation])


def _parse_nyt_h_rows(path: Path, labeled: bool) -> NumberedInstances:
    for line_number, record in read_json_lines(path):
        verdict = str(record.get("bag_label") or "unk").strip().lower()
        match record:
            case {
                "sentence": str(text),
                "head": {"word": str(head_name)} as head,
                "tail": {"word": str(tail_name)} as tail,
            } if verdict in VERDICTS and head_name.strip() and tail_name.strip():
                head_argument, tail_argument = (
                    (get_nyt_h_id(entity), normalize_name(entity["word"]), 0, 0)
                    for entity in (head, tail)
                )
            case _:
                problem = (
                    "not a row of NYT-H. Give 'sentence', 'head' and 'tail' with 'guid' and "
                    "'word', and a 'bag_label' of yes, no or unk."
                )
                raise InputError(path, problem, line_number)
        labels = [normalize_name(str(record["relation"]))] if record.get("relation") else []
        if labeled and not labels:
            raise InputError(
                path, "no relation. Give its name as 'relation', or 'NA' for none.", line_number
            )
        bag_id = str(record.get("bag_id", (head_argument[0], tail_argument[0], labels)))
        instance = Instance(
            normalize_name(text),
            head_argument,
            tail_argument,
            labels,
            None,
            bag_id,
            VERDICTS[verdict],
        )
        yield line_number, instance


def get_nyt_h_id(entity: dict[str, Any]) -> str:
    return normalize_name(str(entity.get("guid") or entity.get("word")))


def _locate_arguments(path: Path, instances: NumberedInstances) -> Iterator[Instance]:
    """Unescape `instances` and fill in their spans. Skip those whose text lacks a name."""
    skipped_lines, row_count = [], 0
    for line_number, instance in instances:
        row_count += 1
        text = instance.text
        if spans := _find_argument_spans(text, instance.head[1], instance.tail[1]):
            head, tail = (
                (
                    entity,
                    _unescape_text(name),
                    len(_unescape_text(text[:start])),
                    len(_unescape_text(text[:end])),
                )
                for (entity, name, _, _), (start, end) in zip(
                    (instance.head, instance.tail), spans, strict=True
                )
            )
            yield instance._replace(text=_unescape_text(text), head=head, tail=tail)
        else:
            skipped_lines.append(line_number)
    if len(skipped_lines) > max(1, MAX_SKIPPED_FRACTION * row_count):
        problem = (
            f"the sentence lacks one of the two names, as in {len(skipped_lines)} of {row_count} "
            "rows. Check the order of the fields, and their separator."
        )
        raise InputError(path, problem, skipped_lines[0])
    if skipped_lines:
        message = "%s: skipped %d rows whose sentence lacks one of the names, first on line %d"
        log.warning(message, path, len(skipped_lines), skipped_lines[0])


def _unescape_text(text: str) -> str:
    return ESCAPED.sub(lambda match: ESCAPES[match[0].lower()], text)


def _find_argument_spans(text: str, head: str, tail: str) -> tuple[tuple[int, int], ...] | None:
    """Return the best spans of the names `head` and `tail` in `text`, or None if one is absent."""
    heads, tails = _find_occurrences(text, head), _find_occurrences(text, tail)
    if not (heads and tails):
        return None
    _, head_occurrence, tail_occurrence = find_nearest_spans(heads, tails, _rank_pair)
    return head_occurrence[:2], tail_occurrence[:2]


def _rank_pair(pair: tuple[int, Occurrence, Occurrence]) -> tuple[bool, int, int]:
    """Prefer occurrences that do not overlap, then whole words, then the smallest gap."""
    gap, head, tail = pair
    return gap < 0, head[2] + tail[2], gap


def _find_occurrences(text: str, name: str) -> list[Occurrence]:
    """Return up to 100 occurrences of `name` in `text`, ignoring case."""
    folded, query = (value.replace("İ", "i").lower().replace("_", " ") for value in (text, name))
    escapes = [match.span() for match in ESCAPED.finditer(text) if match[0] != "_"]
    occurrences: list[Occurrence] = []
    start = folded.find(query)
    while start >= 0 and len(occurrences) < 100:
        end = start + len(query)
        neighbors = text[start - 1 : start], text[end : end + 1]
        if not any(left < offset < right for left, right in escapes for offset in (start, end)):
            occurrences.append(
                (start, end, sum(char == "_" or char.isalnum() for char in neighbors))
            )
        start = folded.find(query, end)
    return occurrences
