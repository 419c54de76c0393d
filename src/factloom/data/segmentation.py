"""Sentence segmentation, and splitting of overlong text."""

import re
from collections.abc import Iterator
from itertools import pairwise

import sentencex

from factloom.data.affixes import LEGAL_FORMS
from factloom.data.documents import SentenceKind
from factloom.data.line_layout import LIST_MARKER, Block, find_blocks

CHUNK_LENGTH = 10_000  # characters; the splitter's time grows faster than its input
MAX_SENTENCE_LENGTH = 2_000  # characters; each of a sentence's pairs carries all of it
DELIMITERS = ("\n\n", "\n\r\n", ". ", "。", "\n", "; ", ", ", " ")  # strongest first
CYRILLIC = re.compile("[\u0400-\u04ff]")
PROSE, LIST_ITEM = SentenceKind.PROSE, SentenceKind.LIST_ITEM
CITATION_WINDOW = 40  # characters
# The sentence continues if a NON_TERMINAL precedes a CONTINUATION.
LEGAL_FORM = "|".join(LEGAL_FORMS)
NON_TERMINAL = re.compile(
    rf"\b(?:{LEGAL_FORM}|Bros|Mfg|Intl|al|ibid|cit|[Vv]ols?|pp?|[Rr]efs?|eds?|[Ff]igs?|[Nn]os?)\.,?"
    r"\s*(?:[\[(][^\[\]()]*[\])]\s*)*$"
)
CONTINUATION = re.compile(rf"\s*(?:[a-zß-ÿ\d(\[,;:&]|(?:{LEGAL_FORM})\b)")


def find_sentences(text: str, language: str) -> list[tuple[int, SentenceKind]]:
    """Return the ascending character offset and the kind of each sentence, starting at 0.

    A sentence extends to the start of the next. A heading or a table row is one sentence.
    """
    if language == "en" and not text.isascii() and _is_cyrillic(text):
        language = "ru"  # English rules would end a sentence at each initial
    sentences = []
    for (start, kind), (end, _) in pairwise([*find_blocks(text), Block(len(text), PROSE)]):
        sentences.append((start, kind))
        if kind in (PROSE, LIST_ITEM):
            if kind == LIST_ITEM and (marker := LIST_MARKER.match(text, start)):
                start = marker.end()
            sentences += [(start + x, kind) for x in _find_boundaries(text[start:end], language)]
    return sentences


def find_sentence_starts(text: str, language: str) -> list[int]:
    """Return the offsets of `find_sentences`."""
    return [start for start, _ in find_sentences(text, language)]


def _find_boundaries(block: str, language: str) -> list[int]:
    """Return the offset of each sentence of `block` but the first."""
    block = block.rstrip().replace("\n", " ").replace("\r", " ")
    starts: list[int] = []
    position = 0
    while position < len(block):
        chunk = block[position : position + CHUNK_LENGTH]
        boundaries = sentencex.get_sentence_boundaries(language, chunk)[1:]
        starts += [position + sentence["start_index"] for sentence in boundaries]
        if position + CHUNK_LENGTH >= len(block):
            break
        # The chunk's last sentence may be truncated, so the next chunk starts with it.
        position = starts[-1] if boundaries else position + CHUNK_LENGTH // 2
    return [start for start in starts if not _is_false_boundary(block, start)]


def _is_false_boundary(block: str, offset: int) -> bool:
    """Return whether `offset` follows a citation or an abbreviation inside a sentence."""
    if not CONTINUATION.match(block, offset):
        return False
    preceding = block[max(0, offset - CITATION_WINDOW) : offset]
    return bool(NON_TERMINAL.search(preceding))


def find_split_offsets(text: str, start: int, end: int, max_length: int) -> Iterator[int]:
    """Yield offsets that split `text[start:end]` into chunks of at most `max_length` characters.

    Each offset follows the strongest delimiter in the second half of its chunk.
    """
    while end - start > max_length:
        limit = start + max_length
        matches = (
            text.rfind(delimiter, start + max_length // 2, limit) for delimiter in DELIMITERS
        )
        start = next((offset + 1 for offset in matches if offset >= 0), limit)
        yield start


def _is_cyrillic(text: str) -> bool:
    """Return whether most of the first 100 characters of `text` are Cyrillic."""
    return len(CYRILLIC.findall(text, 0, 100)) > 0.5 * min(100, len(text))
