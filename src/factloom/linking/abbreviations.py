"""Abbreviations that a document defines, such as "ARF" in "acute renal failure (ARF)"."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factloom.data.spans import MENTION
from factloom.utils.arrays import Array

DEFINITION = re.compile(r"\s*\((\w[\w-]{0,8}\w)[),;]")
# RE2 patterns of the sentences that may contain a DEFINITION, for terms and for proper names.
TERM_PREFILTER = r"\([\pL\d-]*\p{Lu}[\pL\d-]*[),;]"
NAME_PREFILTER = r"\([\pL\d-]+\p{Lu}[\pL\d-]*[),;]"
CAPITALIZED_WORD = re.compile(r"(?<=\W)[A-Z]\w*[ -]$")  # other than the sentence's first
MAX_WORD_LENGTH = 30  # characters

Definitions = dict[tuple[int, int], tuple[str, int]]  # (sentence, start): (abbreviation, entity)


def find_abbreviations(mentions: Array, sentences: pa.Table, has_common_nouns: bool) -> Array:
    """Return a `MENTION` record for each use of an abbreviation of one of `mentions`.

    `mentions` must be in reading order. If `has_common_nouns`, an abbreviation may have only an
    initial capital, like "Tac" for "tacrolimus", and may follow a capitalized word.
    """
    documents = sentences["document_index"].to_numpy()
    rows = []
    for document, definitions in _find_definitions(mentions, sentences, has_common_nouns).items():
        first, stop = np.searchsorted(
            documents, np.array([document, document + 1], documents.dtype)
        )
        texts = dict(enumerate(sentences["text"][first:stop].to_pylist(), first))
        rows += [(document, *use, 1) for use in _find_uses(texts, definitions, has_common_nouns)]
    return np.array(rows, MENTION)


def _find_definitions(
    mentions: Array, sentences: pa.Table, has_common_nouns: bool
) -> dict[int, Definitions]:
    """Return the definitions of each document that has any, in reading order."""
    prefilter = TERM_PREFILTER if has_common_nouns else NAME_PREFILTER
    is_candidate = pc.match_substring_regex(sentences["text"], prefilter).to_numpy()
    candidates = mentions.compress(is_candidate[mentions["sentence"]])
    texts = sentences["text"].take(candidates["sentence"]).to_pylist()
    definitions: dict[int, Definitions] = defaultdict(dict)
    for row, text in zip(candidates.tolist(), texts, strict=True):
        document, sentence, start, end, entity, _ = row
        match = DEFINITION.match(text, end)
        if match and _is_abbreviation_of(match[1], text[start:end], has_common_nouns):
            definitions[document][sentence, match.start(1)] = _remove_plural(match[1]), entity
    return definitions


def _find_uses(
    texts: dict[int, str], definitions: Definitions, has_common_nouns: bool
) -> Iterator[tuple[int, int, int, int]]:
    """Yield the sentence, start, end and entity of each abbreviation in one document's `texts`.

    A use has the entity of the last definition before it, or else of the first one after it.
    """
    entities = dict(reversed(definitions.values()))
    alternatives = "|".join(map(re.escape, sorted(entities, key=len, reverse=True)))
    pattern = re.compile(rf"({alternatives})s?\b")  # a leading `\b` would slow the search
    for sentence, text in texts.items():
        for match in pattern.finditer(text):
            start, abbreviation = match.start(), match[1]
            if definition := definitions.get((sentence, start)):
                entities[abbreviation] = definition[1]
            elif not _is_reference(text, start, abbreviation, has_common_nouns):
                continue
            yield sentence, start, match.end(), entities[abbreviation]


def _is_reference(text: str, start: int, abbreviation: str, has_common_nouns: bool) -> bool:
    """Return false for a part of a word or a name, and for what may be an ordinary word."""
    if text[start - 1 : start].isalnum() or text.isupper():
        return False
    if has_common_nouns:
        return start > 0 or abbreviation != abbreviation.capitalize() or not abbreviation.isalpha()
    return not CAPITALIZED_WORD.search(text, max(0, start - MAX_WORD_LENGTH), start)


def _is_abbreviation_of(abbreviation: str, name: str, has_common_nouns: bool) -> bool:
    """Return whether `abbreviation` has a capital, starts like `name`, and is a subsequence."""
    cased_part = abbreviation if has_common_nouns else abbreviation[1:]
    if cased_part == cased_part.lower() or abbreviation[0].lower() != name[0].lower():
        return False
    letters = iter(name.lower())
    return all(x in letters for x in _remove_plural(abbreviation).lower() if x != "-")


def _remove_plural(abbreviation: str) -> str:
    return abbreviation.removesuffix("s") if abbreviation[1:-1].isupper() else abbreviation
