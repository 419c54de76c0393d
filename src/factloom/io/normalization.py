"""Normalization of ids, names and column headers."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

UNNORMALIZED = r"[^ -~]|^[ <]| $|  "  # names that `normalize_name` may change
PLAIN_BYTES = bytes(range(33, 127)).replace(b"<", b"")  # bytes that it never changes
BRACKETED_IRI = re.compile(r"<[A-Za-z][\w+.-]*:[^\s<>]+>")


def normalize_name(name: str) -> str:
    """Return an id or name in NFC, without redundant or invisible spaces or an IRI's brackets."""
    if not name.isascii():
        name = unicodedata.normalize("NFC", name.replace("\ufeff", "").replace("\u200b", ""))
    name = " ".join(name.split())
    return name[1:-1] if "<" in name and BRACKETED_IRI.fullmatch(name) else name


def normalize_names(names: pa.Array) -> pa.Array:
    """Apply `normalize_name` to `names`, and replace empty strings with null."""
    content = bytes(names.buffers()[2] or b"")
    if content.translate(None, PLAIN_BYTES):  # most columns of ids need no regex search
        mask = pc.match_substring_regex(names, UNNORMALIZED).fill_null(False)
        encoded = names.filter(mask).dictionary_encode()
        normalized = pa.array(map(normalize_name, encoded.dictionary.to_pylist()), names.type)
        names = pc.replace_with_mask(names, mask, normalized.take(encoded.indices))
    return pc.if_else(pc.equal(names, ""), None, names)


def normalize_header_name(name: str) -> str:
    """Return `head_id` for `Head ID`, `head-id` or `?head_id`, and "" for a long `name`."""
    return "_".join(re.findall(r"[^\W_]+", name.lower())) if len(name) < 40 else ""
