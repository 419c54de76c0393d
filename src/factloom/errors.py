"""Errors that users can act on. The command line prints them without a traceback."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any


class FactloomError(Exception):
    """The job cannot continue. The message states what to change."""


class InputError(FactloomError):
    """An input file is invalid. The message names the file, the location in it and the fix."""

    def __init__(self, path: Path, problem: str, line: int | None = None, unit: str = "line"):
        location = f"{path}" if line is None else f"{path}, {unit} {line}"
        super().__init__(f"{location}: {problem}")

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker process pickles the error, and `args` holds only the formatted message.
        return FactloomError, self.args


class LeakError(FactloomError):
    """The pairs to evaluate include pairs that the model was trained on."""


def format_truncated_list(names: Sequence[str], limit: int = 12) -> str:
    """Join the first `limit` of `names` with commas, and append the count of the others."""
    suffix = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + suffix


def import_extra(module: str, extra: str) -> Any:
    """Import `module`, or raise a `FactloomError` that names the `extra` that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise FactloomError(
            f"The module {error.name} is not installed. "
            f"Add the `{extra}` extra to this environment: pip install 'factloom[{extra}]'"
        ) from None
