"""Reader for a corpus of documents, which may include linked mentions."""

import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from factloom.errors import InputError
from factloom.io.blocks import RowBlock
from factloom.io.datasets.annotated import ANNOTATED_READERS, Mention
from factloom.io.detection import detect_layout
from factloom.io.files import get_extension, list_files, read_text
from factloom.io.headers import TableLayout
from factloom.io.limits import MAX_DOCUMENT_SIZE
from factloom.io.normalization import normalize_name
from factloom.io.tables import INPUT_TABLE_EXTENSIONS, read_table
from factloom.utils.progress import log

TEXT_EXTENSIONS = {".txt", ".text", ".pubtator"}
MAX_IN_MEMORY_HASHES = 500_000  # hashes, which take 50 MB
CORPUS_LAYOUT = TableLayout(
    {
        "text": ("text", "content", "body", "sentence", "abstract"),
        "id": ("id", "document", "doc_id", "document_id", "title"),
        "title": ("title",),
        "mentions": ("mentions",),
    },
    required=["text"],
    has_documents=True,
)


class Document(NamedTuple):
    id: str
    text: str
    mentions: list[Mention] | None = None  # if None, the entity linker detects them
    title: str | None = None
    offset: int = 0  # of `text` in the source document, if that was split


def read_corpus(path: Path) -> Iterator[Document]:
    """Yield the distinct documents of a file or directory, each with a unique id."""
    files = list_files(
        path, TEXT_EXTENSIONS | INPUT_TABLE_EXTENSIONS
    )  # eagerly, so a wrong path fails here
    depth = len((path if path.is_dir() else path.parent).parts)
    return _deduplicate_documents(
        entry for file in files for entry in _read_documents(file, "/".join(file.parts[depth:]))
    )


class _HashSet:
    """A set of hashes that spills to a temporary file."""

    def __init__(self) -> None:
        self._in_memory: set[int] = set()
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("PRAGMA cache_size = -50000")  # kB
        self._database.execute("CREATE TABLE seen (hash INTEGER PRIMARY KEY)")
        self.close = self._database.close

    def check_duplicate(self, value: Hashable) -> bool:
        """Add `value`, and return whether it was already present."""
        if (key := hash(value)) in self._in_memory:
            return True
        if len(self._in_memory) < MAX_IN_MEMORY_HASHES:
            self._in_memory.add(key)
            return False
        return not self._database.execute("INSERT OR IGNORE INTO seen VALUES (?)", [key]).rowcount


def _deduplicate_documents(documents: Iterable[tuple[str, Document]]) -> Iterator[Document]:
    """Drop empty and duplicate `documents`, which are (location, document) pairs.

    A duplicate id gets its location appended, so that evidence leads to one document.
    """
    warning_counts: Counter[str] = Counter()
    with closing(_HashSet()) as contents, closing(_HashSet()) as ids:
        for location, (document_id, text, mentions, title, _) in documents:
            if not text or text.isspace():
                warning_counts["Skipped %d documents that have no text"] += 1
            elif contents.check_duplicate((text, mentions is None, *(mentions or ()))):
                warning_counts["Skipped %d documents that repeat an earlier one"] += 1
            else:
                if ids.check_duplicate(document_id):
                    warning_counts[
                        "%d documents have a duplicate id, so their location is appended"
                    ] += 1
                    ids.check_duplicate(document_id := f"{document_id} ({location})")
                yield Document(document_id, text, mentions, title)
    for message, count in warning_counts.items():
        log.warning(message, count)


def _read_documents(file: Path, file_name: str) -> Iterator[tuple[str, Document]]:
    """Yield each document's location and the document. The location is also its default id."""
    if read := ANNOTATED_READERS.get(detect_layout(file, ANNOTATED_READERS)):
        for number, document in enumerate(read(file), 1):
            yield (
                f"{file_name}, document {number}",
                Document(document.id, document.text, sorted(set(document.mentions))),
            )
    elif get_extension(file) in TEXT_EXTENSIONS:
        yield file_name, Document(file_name, read_text(file, MAX_DOCUMENT_SIZE))
    else:
        for block in read_table(file, CORPUS_LAYOUT):
            ids, texts = block.get_names("id").to_pylist(), block.get_strings("text").to_pylist()
            titles = block.get_names("title").to_pylist()
            for row, cell in enumerate(block.get_cells("mentions")):
                text, location = texts[row] or "", f"{file_name}:{block.line_numbers[row]}"
                if len(text) > MAX_DOCUMENT_SIZE:
                    raise block.build_error(
                        row, f"over {MAX_DOCUMENT_SIZE:,} characters. Split the document."
                    )
                text, mentions = _resolve_mentions(block, row, cell, text)
                yield location, Document(ids[row] or location, text, mentions, titles[row])


def _resolve_mentions(
    block: RowBlock, row: int, cell: Any, text: str
) -> tuple[str, list[Mention] | None]:
    """Return `text`, or its NFC form if the offsets refer to that, and the mentions of `cell`.

    Accents may have been decomposed after the offsets were computed. The offsets then fail
    validation, or split more words than they do in the NFC form.
    """
    try:
        mentions = _parse_mentions(block, row, cell, text)
    except InputError:
        text = unicodedata.normalize("NFC", text)
        return text, _parse_mentions(block, row, cell, text)
    if mentions and not unicodedata.is_normalized("NFC", text):
        composed = unicodedata.normalize("NFC", text)
        offsets = [offset for mention in mentions for offset in mention[:2]]
        if _count_split_words(composed, offsets) < _count_split_words(text, offsets):
            with suppress(InputError):
                return composed, _parse_mentions(block, row, cell, composed)
    return text, mentions


def _count_split_words(text: str, offsets: Iterable[int]) -> int:
    """Count the `offsets` that lie between two letters, digits or combining marks."""
    pairs = (text[offset - 1 : offset + 1] for offset in offsets if 0 < offset < len(text))
    return sum(
        all(unicodedata.category(character)[0] in "LMN" for character in pair) for pair in pairs
    )


def _parse_mentions(block: RowBlock, row: int, cell: Any, text: str) -> list[Mention] | None:
    if isinstance(cell, str):
        cell = block.parse_json_cell(row, "mentions", cell) if cell.strip() else None
    if cell is None:
        return None
    mentions = set()
    for mention in cell if isinstance(cell, list) else [cell]:
        match mention:
            case {"start": int(start), "end": int(end), "id": str(entity) | int(entity)} if (
                normalize_name(str(entity))
            ):
                span_text = text[start:end] if 0 <= start < end <= len(text) else ""
            case _:
                example = '{"start": 0, "end": 5, "id": "Q90"}'
                raise block.build_error(
                    row, f"invalid mention {mention!r:.80}. Write it as {example}."
                )
        name, trimmed = mention.get("text"), span_text.strip()
        is_shifted = not name and span_text != trimmed and _count_split_words(text, (start, end))
        if (
            not trimmed
            or is_shifted
            or (name and normalize_name(str(name)) != normalize_name(span_text))
        ):
            raise block.build_error(
                row,
                f"the mention {mention!r:.100} covers {span_text!r:.60}. Count its offsets in "
                "characters from 0, with the end one past the last.",
            )
        mentions.add(Mention(start, end, normalize_name(str(entity))))
    return sorted(mentions)
