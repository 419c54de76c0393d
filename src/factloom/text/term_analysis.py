"""Analysis of one word into terms: normalized words, numbers and symbols with their features."""

import re
import struct
import unicodedata

import numpy as np
import xxhash

from factloom.text.morphology import GREEK_LETTER_NAMES, Morphology, fold_accents, load_morphology

TERM = np.dtype(
    [
        ("key", "u8"),  # the hash by which names are matched
        ("spelling", "u8"),  # the hash without case and accents, but with its inflection
        ("letter_count", "u1"),
        ("flags", "u1"),
    ]
)
_pack_term = struct.Struct("=QQBB").pack
# Flags. An ACRONYM is short and has an inner capital. A DICTIONARY_WORD is listed in lower case,
# and a DICTIONARY_NAME is one that is also listed capitalized.
CAPITALIZED, ALL_CAPITALS, ACRONYM, DICTIONARY_WORD, DICTIONARY_NAME, NUMBER, FOOTNOTE = (
    1 << bit for bit in range(7)
)

MAX_ACRONYM_LENGTH = 4  # letters
MAX_LETTER_COUNT = 255  # of the field
MAX_CACHED_WORDS = 600_000  # about 90 MB
CONJUNCTIONS = {"de": "und", "es": "y", "fr": "et", "it": "e", "nl": "en", "pt": "e", "ru": "и"}
OMITTED_SYMBOLS = "-.‒–−"
# A run of digits, of Greek letters, or of other characters.
TERM_PATTERN = re.compile(r"\d+|[\u0370-\u03ff\u1f00-\u1fff]+|[^\d\u0370-\u03ff\u1f00-\u1fff]+")
FOOTNOTED_WORD = re.compile(r"[^\W\d_][^\W\d_A-Z]{4,}\d{1,3}")


# By language and word. An `lru_cache` has slower hits, and the garbage collector traverses it.
_RECORD_CACHES: dict[str, dict[str, bytes]] = {}


def analyze_words(words: list[str], language: str) -> list[bytes]:
    """Return the packed `TERM` records of each of `words`, which are the texts of tokens."""
    morphology, cache = load_morphology(language), _RECORD_CACHES.setdefault(language, {})
    if len(cache) > MAX_CACHED_WORDS:
        cache.clear()
    return [
        cache.setdefault(word, _analyze_word(morphology, word)) if records is None else records
        for word, records in zip(words, map(cache.get, words), strict=True)
    ]


def hash_term(term: str) -> int:
    return xxhash.xxh3_64_intdigest(term.encode())


def _analyze_word(morphology: Morphology, word: str) -> bytes:
    if word.isascii() and word.isalpha():
        return _analyze_letters(morphology, word)
    if word.isascii() and word.isdigit():
        return _pack_term(*[hash_term(word)] * 2, min(len(word), MAX_LETTER_COUNT), NUMBER)
    normalized = unicodedata.normalize("NFKC", word)
    if len(word) == 1 and not word.isalnum():
        symbol = normalized if len(normalized) == 1 else word  # "™" must not become a word
        return b"" if symbol in OMITTED_SYMBOLS else _pack_term(*[hash_term(symbol)] * 2, 0, 0)
    # A footnote number's length is subtracted from an offset, so it must be that of the original.
    is_footnoted = FOOTNOTED_WORD.fullmatch(normalized) and word[-1].isdigit()
    number_flags = NUMBER | FOOTNOTE if is_footnoted else NUMBER
    return b"".join(
        _pack_term(*[hash_term(part)] * 2, min(len(part), MAX_LETTER_COUNT), number_flags)
        if part.isdecimal()
        else _analyze_letters(morphology, part)
        for part in TERM_PATTERN.findall(normalized)
    )


def _analyze_letters(morphology: Morphology, term: str) -> bytes:
    lower, flags = term.lower(), 0
    if lower != term:
        flags = CAPITALIZED * term[0].isupper() | ALL_CAPITALS * term.isupper()
        if len(term) <= MAX_ACRONYM_LENGTH and term[1:] != lower[1:]:
            flags |= ACRONYM
    if morphology.is_in_dictionary(lower):
        flags |= DICTIONARY_WORD
        if flags & CAPITALIZED and morphology.is_in_dictionary(lower.capitalize()):
            flags |= DICTIONARY_NAME
    spelling = fold_accents(lower := GREEK_LETTER_NAMES.get(lower, lower))
    letter_count = min(len(spelling), MAX_LETTER_COUNT)
    if lower == "and" or lower == CONJUNCTIONS.get(morphology.language):
        return _pack_term(*[hash_term("&")] * 2, letter_count, flags)
    key, spelling_hash = morphology.compute_key(lower), hash_term(spelling)
    key_hash = spelling_hash if key == spelling else hash_term(key)
    return _pack_term(key_hash, spelling_hash, letter_count, flags)
