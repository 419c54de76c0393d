"""Output directories, which one command at a time replaces atomically.

A command writes into a staging directory, which is renamed to commit it. Its entries then move in
one by one. If the process dies meanwhile, the next one to open the directory moves the rest.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock, Timeout

from factloom.errors import InputError
from factloom.io.files import MARKER, sync_file
from factloom.utils.progress import log

LOCK, STAGING, COMMITTED, REPLACED, CHECKPOINTS, RECEIPT = (
    f"{MARKER}-{name}" for name in ("lock", "draft", "whole", "replaced", "checkpoints", "receipt")
)
# The glob patterns of the entries that each command generates, in any released version.
GENERATED_ENTRIES = {
    "run": "model facts.jsonl candidates.parquet metrics.json report.html",
    "train": "model.json training.json network-*.safetensors arrays.arrow arrays.safetensors "
    "vocabulary.json transformer entities.parquet relations.parquet hop_*.parquet",
    "align": "train.jsonl.gz valid.jsonl.gz test.jsonl.gz rel2id.json alignment.json",
    "compare": "table.csv table.md table.tex tables plots report.html runs.json",
    "export": "nodes.csv relationships.csv",
    "embed": "entities.parquet relations.parquet metrics.json",
}


@contextmanager
def open_output_directory(
    directory: Path, command: str, inputs: Iterable[object] = (), overwrite: bool = False
) -> Iterator[Path]:
    """Yield an empty directory whose entries replace the generated ones if the block succeeds.

    Checkpoints in `directory / CHECKPOINTS` are kept until then. See `check_replaceable`.
    """
    check_replaceable(recover_directory(directory), command, inputs, overwrite)
    is_new = not directory.exists()
    staging, checkpoints = directory / STAGING, directory / CHECKPOINTS
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with _lock_directory(directory):
            _apply_commit(directory)
            _remove_tree(staging)
            staging.mkdir()
            checkpoints.mkdir(exist_ok=True)
            try:
                yield staging
                check_replaceable(directory, command, (), overwrite)  # it may have been edited
                _commit_staging(staging, command)
                _apply_commit(directory)
                _remove_tree(checkpoints)
            finally:
                _remove_tree(staging)
                if any(checkpoints.glob("*.safetensors")):
                    log.warning("The same command resumes from the checkpoints in %s", checkpoints)
                else:
                    _remove_tree(checkpoints)
    finally:
        if is_new:
            with suppress(OSError):  # unless it is empty
                directory.rmdir()


def claim_directory(directory: Path, command: str, overwrite: bool) -> None:
    """Mark `directory` as the output of `command`, for results that are kept as they arrive."""
    check_replaceable(recover_directory(directory), command, (), overwrite)
    directory.mkdir(parents=True, exist_ok=True)
    with _lock_directory(directory):
        (directory / MARKER).write_text(command)


def recover_directory(directory: Path) -> Path:
    """Complete an interrupted commit of `directory`, or of the run that contains it."""
    for candidate in (directory, directory.parent):
        if (candidate / COMMITTED).exists():
            with _lock_directory(candidate):
                _apply_commit(candidate)
    return directory


def check_replaceable(
    directory: Path, command: str, inputs: Iterable[object], overwrite: bool
) -> None:
    """Raise unless `directory` is new, empty, or an earlier output of `command`.

    No path in `inputs` may be a generated entry, and a changed entry needs `overwrite`.
    """
    if not directory.exists():
        return
    entries = list(directory.iterdir()) if directory.is_dir() else [directory]
    if (directory / MARKER).is_file():
        is_output = (directory / MARKER).read_bytes() == command.encode()
    else:
        is_output = all(entry.name.startswith(f"{MARKER}-") for entry in entries)
    if not is_output:
        problem = f"exists, and is not the output of `factloom {command}`. Choose a new --out."
        raise InputError(directory, problem)
    for source in inputs:
        if isinstance(source, str | Path) and _is_generated(Path(source), directory):
            problem = f"is an input, and would be replaced by the output in {directory}. Copy it."
            raise InputError(Path(source), problem)
    if not overwrite and (directory / RECEIPT).is_file():
        digests = (directory / RECEIPT).read_text().splitlines()
        for entry in entries:
            if _is_generated(entry, directory) and _describe_entry(entry) not in digests:
                raise InputError(
                    entry,
                    f"is not an unchanged output of `factloom {command}`. "
                    "Move it, or pass --overwrite to replace it.",
                )


def is_internal(path: Path) -> bool:
    """Return whether `path` is, or lies in, a generated entry of some output directory."""
    return any(_is_generated(path, directory) for directory in path.resolve().parents)


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _is_generated(path: Path, directory: Path) -> bool:
    path, directory = path.resolve(), directory.resolve()
    if directory not in path.parents:
        return False
    entry = path.relative_to(directory).parts[0].lower()  # some file systems ignore case
    patterns = GENERATED_ENTRIES.get(_detect_command(directory), "").split()
    return any(fnmatch(entry, pattern) for pattern in patterns)


def _detect_command(directory: Path) -> str:
    """Return the command that wrote `directory`, which may have been copied without its marker."""
    if (directory / MARKER).is_file():
        return (directory / MARKER).read_text()
    if (directory / "candidates.parquet").exists() and (directory / "model/model.json").exists():
        return "run"
    return "train" if (directory / "arrays.arrow").exists() else ""


def _list_files(entry: Path) -> list[Path]:
    return sorted(filter(Path.is_file, [entry, *entry.rglob("*")]))


def _describe_entry(entry: Path) -> str:
    """Return the receipt's line for a file or directory: its name and a digest of its content."""
    digest = xxhash.xxh3_128()
    for path in _list_files(entry):
        if not path.name.startswith("."):  # such as a file manager's metadata
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return f"{entry.name} {digest.hexdigest()}"


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """The operating system releases the lock when its process ends, even by a kill."""
    try:
        lock = FileLock(directory / LOCK).acquire(blocking=False)
    except Timeout:
        problem = "another factloom command is writing here. Wait for it, or choose a new --out."
        raise InputError(directory, problem) from None
    with lock:
        try:
            yield
        finally:
            with suppress(PermissionError):  # Windows removes it on release
                (directory / LOCK).unlink(missing_ok=True)


def _commit_staging(staging: Path, command: str) -> None:
    (staging / RECEIPT).write_text("\n".join(map(_describe_entry, sorted(staging.iterdir()))))
    (staging / MARKER).write_text(command)
    for path in _list_files(staging):
        with path.open("ab") as file:
            sync_file(file)
    staging.rename(staging.with_name(COMMITTED))


def _apply_commit(directory: Path) -> None:
    """Move the committed entries into `directory`, and remove the stale generated ones."""
    committed, replaced = directory / COMMITTED, directory / REPLACED
    if committed.exists():
        replaced.mkdir(exist_ok=True)
        if (committed / MARKER).exists():  # the marker moves first, so no entry has moved yet
            for entry in list(directory.iterdir()):
                if _is_generated(entry, directory) and not (committed / entry.name).exists():
                    entry.rename(replaced / entry.name)
        for entry in sorted(committed.iterdir(), key=lambda entry: entry.name != MARKER):
            if entry.is_dir() and (directory / entry.name).exists():
                (directory / entry.name).rename(replaced / entry.name)
            entry.replace(directory / entry.name)
        committed.rmdir()
    _remove_tree(replaced)


def _remove_tree(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
