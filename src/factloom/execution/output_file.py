"""The overwrite policy for the output files of all commands.

A hidden sidecar file next to each output file stores the command's name and the output's digest.
"""

from collections.abc import Callable, Collection, Iterable
from os import PathLike
from pathlib import Path

from factloom.errors import InputError
from factloom.execution.output_directory import is_internal
from factloom.io.files import MARKER, compute_file_digest, get_extension, open_atomic
from factloom.io.results import TABLE_EXTENSIONS


class OutputFile:
    """The output file of `command`, validated on construction and again before it is written.

    An unchanged earlier output of `command` is replaced, and any other file only with `overwrite`.
    An entry of `inputs` or of an output directory is never replaced. If `path` is None, nothing
    is written.
    """

    def __init__(
        self,
        path: str | PathLike[str] | None,
        command: str,
        inputs: Iterable[object],
        overwrite: bool,
        extensions: Collection[str] = TABLE_EXTENSIONS,
    ):
        self._path = Path(path) if path else None
        self._command, self._overwrite = command, overwrite
        self._inputs = [Path(source) for source in inputs if isinstance(source, str | Path)]
        if self._path:
            if get_extension(self._path) not in extensions or self._path.is_dir():
                message = f"unsupported output path. Pass a file ending in {', '.join(extensions)}."
                raise InputError(self._path, message)
            self._check_replaceable(self._path)

    def write(self, write_file: Callable[[Path], None]) -> None:
        """Call `write_file` with the path, if there is one, and then write the sidecar file."""
        if self._path:
            self._check_replaceable(self._path)
            write_file(self._path)
            with open_atomic(_get_sidecar_path(self._path)) as sidecar:
                sidecar.write(self._format_sidecar(self._path))

    def _check_replaceable(self, path: Path) -> None:
        if is_internal(path):
            raise InputError(path, "belongs to a run or a model. Choose another file.")
        if any(_is_within_input(path, source) for source in self._inputs):
            raise InputError(path, "is the input, or is inside it. Choose another file.")
        if self._overwrite or not path.is_file():
            return
        sidecar = _get_sidecar_path(path)
        if not (sidecar.is_file() and sidecar.read_bytes() == self._format_sidecar(path)):
            raise InputError(
                path,
                f"exists, and is not an unchanged output of `factloom {self._command}`. "
                "Choose another file, or pass --overwrite to replace it.",
            )

    def _format_sidecar(self, path: Path) -> bytes:
        return f"{self._command} {compute_file_digest(path)}\n".encode()


def _get_sidecar_path(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}{MARKER}")


def _is_within_input(path: Path, source: Path) -> bool:
    """Return whether `path` is the input file `source`, or is inside the directory `source`."""
    if source.is_dir():
        return path.resolve().is_relative_to(source.resolve())
    return path.exists() and source.exists() and path.samefile(source)
