"""Repair of encoding and typesetting artifacts, with a map back to the original offsets."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from factloom.utils.arrays import Array, compute_offsets, compute_segment_ids
from factloom.utils.hashing import to_code_points

Edit = tuple[int, int, str]  # start, end and replacement

# Each pattern starts with a literal or a character set, so that the search skips other text fast.
HTML_ENTITY = re.compile(r"&(?:amp;)*(?:[A-Za-z][A-Za-z\d]{1,31}|#\d{1,7}|#[Xx][\dA-Fa-f]{1,6});")
INVISIBLE_CODE_POINTS = to_code_points("\xad\u200c\u200d\u2060\ufeff")
LINE_BREAK = re.compile(r"[ \t]*\r?\n[ \t]*")
LINE_END_HYPHEN = re.compile(r"(-[ \t]*\r?\n[ \t]*)([^\W\d_]{2,})")
LAST_WORD = re.compile(r"[^\W\d_]{2,}$")
# The remainder of "U.K." or "J. R. R." after its first letter.
INITIALISM = re.compile(
    r"\.(?<=(?<![\w-])[A-ZА-Я]\.)(?:(?:[A-ZА-Я]\.)*[A-ZА-Я]\b\.?|(?: [A-ZА-Я]\.)+)"
)
# UTF-8 lead bytes followed by continuation bytes, both decoded as Windows-1252 or Latin-1.
CONTINUATION_BYTE = r"[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
MOJIBAKE = re.compile(rf"[Â-ï]{CONTINUATION_BYTE}(?:[Â-ï]|{CONTINUATION_BYTE})*")
MAX_WORD_LENGTH = 40  # characters of context around an artifact


@dataclass(frozen=True)
class RepairedText:
    text: str
    # The following arrays are [2, edits + 1]: starts, then ends. The first edit is empty.
    original_ranges: Array
    repaired_ranges: Array

    @classmethod
    def from_text(
        cls, text: str, boundaries: Array, is_known_word: Callable[[str], bool]
    ) -> "RepairedText":
        """Repair `text`. No edit contains one of the sorted offsets `boundaries`.

        A word that is hyphenated at a line end is joined if it then `is_known_word`.
        """
        pieces, rows, position, limits = [], [(0, 0, 0)], 0, boundaries.tolist()
        for start, end, replacement in sorted(_find_edits(text, is_known_word)):
            is_inside = bisect_right(limits, start) == bisect_right(limits, end)
            if start >= position and is_inside:
                pieces += [text[position:start], replacement]
                rows.append((start, end, len(replacement)))
                position = end
        starts, ends, lengths = np.array(rows).T
        shifts = compute_offsets(lengths - (ends - starts))
        repaired_ranges = np.stack([starts + shifts[:-1], ends + shifts[1:]])
        return cls("".join([*pieces, text[position:]]), np.stack([starts, ends]), repaired_ranges)

    def restore_starts(self, offsets: Array) -> Array:
        """Return the original offset of the character at each ascending repaired offset."""
        edits = self._find_last_edits(offsets + 1)
        distances = offsets - self.repaired_ranges[1][edits]
        starts, ends = self.original_ranges
        return np.where(distances < 0, starts[edits], ends[edits] + distances)

    def restore_ends(self, offsets: Array) -> Array:
        """Return the original end of the character before each ascending repaired offset."""
        edits = self._find_last_edits(offsets)
        distances = offsets - self.repaired_ranges[1][edits]
        return self.original_ranges[1][edits] + distances.clip(min=0)

    def _find_last_edits(self, offsets: Array) -> Array:
        """Return the last edit that starts before each of the ascending, positive `offsets`."""
        first_indices = np.searchsorted(offsets, self.repaired_ranges[0], "right")
        return compute_segment_ids(np.diff(first_indices, append=len(offsets)))


def _find_edits(text: str, is_known_word: Callable[[str], bool]) -> Iterator[Edit]:
    for match in HTML_ENTITY.finditer(text):
        if (replacement := html.unescape(html.unescape(match[0]))) != match[0]:
            yield *match.span(), replacement
    for match in INITIALISM.finditer(text):
        start, end = match.start() - 1, match.end()
        yield start, end, "".join(filter(str.isalpha, text[start:end]))
    for match in LINE_END_HYPHEN.finditer(text.replace("‐", "-")):
        first_part = LAST_WORD.search(text, max(0, match.start() - MAX_WORD_LENGTH), match.start())
        if first_part and is_known_word(first_part[0] + match[2]):
            yield *match.span(1), ""
    if not text.isascii():
        # Both patterns start with a non-ASCII character, which NumPy finds faster than `re`.
        code_points = to_code_points(text)
        offsets = np.flatnonzero(code_points > 127)
        for offset in offsets[np.isin(code_points[offsets], INVISIBLE_CODE_POINTS)].tolist():
            line_break = LINE_BREAK.match(text, offset + 1) if text[offset] == "\xad" else None
            yield offset, line_break.end() if line_break else offset + 1, ""
        is_lead_byte = (code_points[offsets] >= ord("Â")) & (code_points[offsets] <= ord("ï"))
        end = 0
        for offset in offsets[is_lead_byte & (np.diff(offsets, append=0) == 1)].tolist():
            if offset >= end and (mojibake := MOJIBAKE.match(text, offset)):
                end = mojibake.end()
                yield from _decode_mojibake(text, offset, end)


def _decode_mojibake(text: str, start: int, end: int) -> Iterator[Edit]:
    """Yield the repair of `text[start:end]`, unless ftfy finds it plausible in its context."""
    import ftfy  # it is slow to import, and most texts do not need it

    prefix, suffix = text[max(0, start - 1) : start], text[end : end + 1]
    original = prefix + text[start:end] + suffix
    fixed = ftfy.fix_encoding(original)
    if fixed != original and fixed.startswith(prefix) and fixed.endswith(suffix):
        yield start, end, fixed[len(prefix) : len(fixed) - len(suffix)]
