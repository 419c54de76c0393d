"""Detection of a dataset's layout from the first lines of its file."""

import re
from collections.abc import Container
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Literal

from factloom.io.files import get_extension, read_line_chunks
from factloom.io.workbooks import WORKBOOK_EXTENSION

LayoutName = Literal["opennre", "nyt-h", "lin", "docred", "pubtator", "reside"]

LAYOUT_SIGNATURES: dict[LayoutName, str] = {
    "pubtator": r"(?s)([^\s|]+)\|t\|.*[\r\n]\1(\|a\||\t)",
    "docred": r'(?s)\[\s*\{.*"(vertexSet|sents|evidence)"\s*:',
    "nyt-h": r'\{.*"(head|tail)"\s*:\s*\{[^{}]*"(guid|word)"\s*:',
    "opennre": r'(?i)\{.*"([ht]|text|tokens?|sentence)"\s*:',
    "reside": r'(?s)\{\s*"[^"]*"\s*:\s*\[(?!.*"\s*:\s*[^\s\[])',  # every value is a list
    "lin": r".*###END###|[^\s{][^\t\n]*(\t[^\t\n]+){4}\t[^\t\n]* ",
}


def detect_layout(
    path: Path, candidates: Container[str | None] = LAYOUT_SIGNATURES
) -> LayoutName | None:
    """Return the first layout of `candidates` whose signature the file matches, or None."""
    if get_extension(path) in (".parquet", WORKBOOK_EXTENSION):
        return None
    with closing(read_line_chunks(path, 20_000)) as lines:
        prefix = "".join(islice(filter(str.strip, lines), 50)).lstrip()
    for name, signature in LAYOUT_SIGNATURES.items():
        if name in candidates and re.match(signature, prefix):
            return name
    return None
