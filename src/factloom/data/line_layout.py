"""Division of plain text into blocks: paragraphs, headings, list items and table rows."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from factloom.data.documents import SentenceKind

MAX_WRAP_WIDTH = 160  # characters; a paragraph with a longer line is not hard-wrapped
MIN_LINE_FILL = 0.7  # the fraction of the wrap width that a line and the next word must exceed
MAX_LABEL_LENGTH = 100  # characters in an unmarked heading or list item, or in a mean table cell
MIN_UNMARKED_ITEMS = 3
MAX_TERM_WORDS = 3  # in an unmarked list item that a lower-case line may follow

PARAGRAPH = re.compile(r"(?:[^\S\r\n]*+\S[^\r\n]*+(?:\r\n?|\n|$))+|\s+")
LINE = re.compile(r"[^\r\n]+")
MARKED_HEADING = re.compile(r"\s*(?:#{1,6} |==.+==\s*$)")
UNDERLINE = re.compile(r"\s*([=~_*-])\1{2,}\s*$")
LIST_MARKER = re.compile(
    r"\s*(?:[•▪◦‣●■·]|(?:[-–—*+]|\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})\)|\d{1,3}\.)\s)"
)
CELL_DELIMITER = re.compile(r"\t|\||(?<=[^\s.!?:]) {3,}")
TERMINATED = re.compile(r"[.!?…。！？؟।][\"'”’»)\]]*(?:\[\d+\])*$")
# A line that ends in a comma, a hyphen or a short lower-case word, such as "of", is incomplete.
INCOMPLETE = re.compile(r"(?:[,、，\xad]|\w-|\s(?:[a-z]{1,2}|the|and|for|with|from))$")


class Block(NamedTuple):
    start: int  # a character offset; the block extends to the start of the next
    kind: SentenceKind


def find_blocks(text: str) -> list[Block]:
    """Return the blocks of `text` in reading order. The first starts at 0."""
    if "\n" not in text and "\r" not in text and "\t" not in text and "|" not in text:
        return [Block(0, SentenceKind.PROSE)]
    blocks: list[Block] = []
    for paragraph in PARAGRAPH.finditer(text):
        lines = [*LINE.finditer(text, *paragraph.span())] if paragraph[0].strip() else []
        for index, kind in _group_lines([line[0].rstrip() for line in lines]):
            blocks.append(Block(lines[index].start() if blocks else 0, kind))
    return _classify_unmarked_blocks(blocks, text) or [Block(0, SentenceKind.PROSE)]


def _group_lines(lines: list[str]) -> Iterator[tuple[int, SentenceKind]]:
    """Yield the index of each block's first line in one paragraph, and the kind that it marks."""
    marks = [_get_marked_kind(line, len(lines) > 1) for line in lines]
    widths = [len(line) for line, mark in zip(lines, marks, strict=True) if mark is None]
    width = max(widths or map(len, lines), default=0)
    is_wrapped = width <= MAX_WRAP_WIDTH and any(TERMINATED.search(line[-20:]) for line in lines)
    is_list = marks.count(SentenceKind.LIST_ITEM) > 1
    kind, first = None, 0
    for index, (line, mark) in enumerate(zip(lines, marks, strict=True)):
        if index and UNDERLINE.match(line):
            continue
        if kind in (SentenceKind.PROSE, SentenceKind.LIST_ITEM):
            previous = lines[index - 1]
            is_title = index - 1 == first and _is_title_case(previous)
            is_wrap = _is_wrap(previous, line, width if is_wrapped and not is_title else None)
            is_complete = previous[-1] == ":" or bool(TERMINATED.search(previous[-20:]))
            if mark is None and kind == SentenceKind.LIST_ITEM:
                continues = line[0].isspace() or (is_wrap and line[0].islower() and not is_complete)
            elif mark == SentenceKind.LIST_ITEM:  # a wrapped line of prose may start with "12. "
                continues = is_wrap and not (is_list or is_complete)
            else:
                continues = mark is None and is_wrap
            if continues:
                continue
        is_underlined = index + 1 < len(lines) and UNDERLINE.match(lines[index + 1])
        kind, first = mark or (SentenceKind.HEADING if is_underlined else SentenceKind.PROSE), index
        yield index, kind


def _is_wrap(previous: str, line: str, width: int | None) -> bool:
    """Return whether `line` continues `previous`. `width` is the wrap width, if it applies."""
    first_word = line.split()[0]
    if INCOMPLETE.search(previous[-8:]):
        return True
    if first_word[0].islower() and (width or len(previous.split()) > MAX_TERM_WORDS):
        return True
    return width is not None and len(previous) + 1 + len(first_word) > MIN_LINE_FILL * width


def _get_marked_kind(line: str, has_neighbors: bool) -> SentenceKind | None:
    """Return the kind that the markup of `line` states. A lone line has no aligned columns."""
    if MARKED_HEADING.match(line):
        return SentenceKind.HEADING
    marker = LIST_MARKER.match(line)
    content = line[marker.end() if marker else 0 :].strip()
    delimiters = [x for x in CELL_DELIMITER.findall(content) if has_neighbors or x[0] != " "]
    if delimiters and len(content) <= MAX_LABEL_LENGTH * (len(delimiters) + 1):
        return SentenceKind.TABLE_ROW
    return SentenceKind.LIST_ITEM if marker else None


def _is_title_case(line: str) -> bool:
    return all(not word.islower() or len(word) <= 3 for word in line.split())


def _classify_unmarked_blocks(blocks: list[Block], text: str) -> list[Block]:
    """Reclassify short unterminated lines: a run of them is a list, and fewer are headings."""

    def is_label(index: int) -> bool:
        end = blocks[index + 1].start if index + 1 < len(blocks) else len(text)
        if blocks[index].kind != SentenceKind.PROSE:
            return False
        content = text[blocks[index].start : end].strip()
        is_short = len(content) <= MAX_LABEL_LENGTH and "\n" not in content
        return is_short and not TERMINATED.search(content)

    result = list(blocks)
    for are_labels, group in groupby(range(len(blocks)), is_label):
        indices = list(group)
        if are_labels and (len(indices) >= MIN_UNMARKED_ITEMS or indices[-1] + 1 < len(blocks)):
            for index in indices:
                is_item = len(indices) >= MIN_UNMARKED_ITEMS
                kind = SentenceKind.LIST_ITEM if is_item else SentenceKind.HEADING
                result[index] = Block(blocks[index].start, kind)
    return result
