"""Normalization of Freebase id notations: `m.0h085`, `/m/0h085`, `/guid/9202a8c04000641f8…`."""

import re

NONCANONICAL_PREFIX_PATTERN = r"^(?:/m/|/guid/9202a8c04000641f8)"
_NONCANONICAL_ID = re.compile(r"/m/(0\w+)|/guid/9202a8c04000641f8([0-9a-f]{15})")
_BASE32_DIGITS = "0123456789bcdfghjklmnpqrstvwxyz_"


def canonicalize_id(identifier: str) -> str:
    """Return a Freebase `identifier` in the `m.` notation, and any other id unchanged."""
    if not identifier.startswith("/") or not (match := _NONCANONICAL_ID.fullmatch(identifier)):
        return identifier
    if match[1]:
        return f"m.{match[1]}"
    number, digits = int(match[2], 16), ""
    while number:
        number, digit = divmod(number, 32)
        digits = _BASE32_DIGITS[digit] + digits
    return f"m.0{digits}"
