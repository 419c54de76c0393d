"""Listing, reading and atomically writing files, which may be gzipped."""

import codecs
import gzip
import hashlib
import io
import os
import shutil
import zlib
from collections import deque
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, cast

import msgspec
import orjson

from factloom.config.schema import MAX_DEPTH, TOO_DEEP, exceeds_depth
from factloom.errors import FactloomError, InputError
from factloom.io.limits import MAX_FILE_SIZE, MAX_LINE_LENGTH
from factloom.utils.progress import log

MARKER = ".factloom"  # in every output directory; it names the command that wrote it
HIDDEN_PREFIXES = (".", "~$")  # the second marks Excel's lock file for an open workbook
READ_ERRORS = (OSError, EOFError, zlib.error)
UTF_8 = "utf-8-sig"  # with or without a byte-order mark
BYTE_ORDER_MARKS = {  # UTF-32's little-endian mark starts with UTF-16's
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    UTF_8: (codecs.BOM_UTF8,),
}

_decode_json = msgspec.json.Decoder().decode  # unlike orjson, it keeps integers over 64 bits exact
_encoding = ContextVar("encoding", default=UTF_8)


@contextmanager
def encoding(name: str) -> Iterator[None]:
    """Read text, CSV and TSV files in this encoding, such as cp1252 or utf-16, inside the block."""
    try:
        "".encode(name)
    except LookupError:
        raise FactloomError(
            f"There is no encoding {name!r}. Use a Python codec name, such as cp1252."
        ) from None
    token = _encoding.set(UTF_8 if codecs.lookup(name).name == "utf-8" else name)
    try:
        yield
    finally:
        _encoding.reset(token)


def get_encoding(path: Path) -> str:
    return UTF_8 if "json" in get_extension(path) else _encoding.get()


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def get_extension(path: Path) -> str:
    """Return the lowercase extension that names the format: `.tsv` for `triples.TSV.gz`."""
    return (path.with_suffix("") if is_gzipped(path) else path).suffix.lower()


def get_base_name(path: Path) -> str:
    """Return the lowercase name before any extension: `triples` for `Triples.tsv.gz`."""
    return path.name.split(".")[0].lower()


def list_files(path: Path, extensions: Collection[str]) -> list[Path]:
    """Return `path` if it is a file, or else the files below it that have one of `extensions`.

    Hidden files and factloom's output directories are skipped.
    """
    expected = f"{', '.join(sorted(extensions))}, gzipped or not"
    if not path.exists():
        raise InputError(path, "no such file or directory. Check the path.")
    if not path.is_dir():
        if get_extension(path) not in extensions:
            raise InputError(path, f"unknown format. Give the file one of: {expected}.")
        return [path]
    visible: list[Path] = []
    for directory, subdirectories, names in os.walk(path, followlinks=True):
        subdirectories[:] = [
            name
            for name in subdirectories
            if name[0] != "." and not Path(directory, name, MARKER).exists()
        ]
        visible += [Path(directory, name) for name in names if not name.startswith(HIDDEN_PREFIXES)]
    readable: list[Path] = []
    skipped: list[Path] = []
    for file in sorted(visible, key=lambda file: file.parts):
        (readable if get_extension(file) in extensions else skipped).append(file)
    if not readable:
        raise InputError(
            path, f"the directory has no file of a known format. Add one of: {expected}."
        )
    if skipped:
        log.warning("Skipped %d files of unknown format, such as %s", len(skipped), skipped[0])
    return readable


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if is_gzipped(path) else path.open("rb")


def build_read_error(path: Path, error: Exception, line: int | None = None) -> InputError:
    if isinstance(error, OSError) and error.strerror:
        return InputError(path, f"{error.strerror}. Check the path.")
    return InputError(path, f"cannot be read ({error}). Save or copy the file again.", line)


def _select_encoding(path: Path, file: IO[bytes]) -> str:
    """Return `get_encoding(path)`, checked against the byte-order mark of `file`.

    UTF-8's mark overrides it, since verdict sheets have that mark whatever the other files use.
    """
    prefix, selected = cast(io.BufferedReader, file).peek(4)[:4], get_encoding(path)
    matches = (name for name, marks in BYTE_ORDER_MARKS.items() if prefix.startswith(marks))
    if (declared := next(matches, None)) is None:
        return selected
    if declared == UTF_8 or codecs.lookup(selected).name.startswith(declared):
        return declared
    advice = f'Save it as UTF-8 ("CSV UTF-8" in Excel), or give --encoding {declared}.'
    if "json" in get_extension(path):
        advice = f"JSON must be UTF-8: convert it with `iconv -f {declared} -t UTF-8`."
    raise InputError(path, f"this is {declared.upper()}, by its byte-order mark. {advice}", 1)


def read_lines(path: Path) -> Generator[str]:
    """Yield the lines of a text file, with their line terminators unchanged."""
    return read_line_chunks(path, MAX_LINE_LENGTH + 1)


def read_line_chunks(path: Path, max_length: int) -> Generator[str]:
    """Yield the lines of a text file, split into chunks of at most `max_length` characters."""
    line_count = 0
    try:
        with (
            open_bytes(path) as binary,
            io.TextIOWrapper(binary, _select_encoding(path, binary), newline="") as file,
        ):
            while chunk := file.readline(max_length):
                if len(chunk) > MAX_LINE_LENGTH:
                    problem = (
                        f"longer than {MAX_LINE_LENGTH:,} characters. Put one record on each line."
                    )
                    raise InputError(path, problem, line_count + 1)
                yield chunk
                line_count += chunk[-1] in "\r\n"
    except UnicodeDecodeError as error:
        line_number = line_count + error.object[: error.start].count(b"\n") + 1
        raise InputError(path, _describe_decode_error(path), line_number) from None
    except (UnicodeError, *READ_ERRORS) as error:
        raise build_read_error(path, error, line_count + 1) from None


def _describe_decode_error(path: Path) -> str:
    if get_encoding(path) != UTF_8:
        return f"this is not {get_encoding(path)}. Check --encoding, which applies to every file."
    if "json" in get_extension(path):
        return "this is not UTF-8, as JSON must be. Convert it with `iconv -f ENCODING -t UTF-8`."
    return (
        'this is not UTF-8. Save the file as UTF-8 ("CSV UTF-8" in Excel) or, if all your text, '
        "CSV and TSV files share its encoding, name that: --encoding cp1252."
    )


def read_text(path: Path, max_bytes: int) -> str:
    """Return the content of a text file of at most `max_bytes` uncompressed bytes."""
    try:
        with open_bytes(path) as file:
            file.seek(max_bytes)
            if file.read(1):
                raise InputError(path, f"over {max_bytes:,} bytes. Split it into several files.")
            file.seek(0)
            selected = _select_encoding(path, file)
            return file.read().decode(selected)
    except (UnicodeError, *READ_ERRORS) as error:
        deque(
            read_line_chunks(path, MAX_LINE_LENGTH), maxlen=0
        )  # raises the error with its line number
        raise build_read_error(path, error) from None


def parse_json(text: str) -> Any:
    """Parse `text`. Raise ValueError if it is malformed, or nested too deep to print safely."""
    try:
        value = _decode_json(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except msgspec.DecodeError as error:
        raise ValueError(str(error).removeprefix("JSON is malformed: ")) from None
    is_nested = len(text) > 2 * MAX_DEPTH and ("[" in text or text.rfind("{") > 0)
    if is_nested and text.count("[") + text.count("{") > MAX_DEPTH and exceeds_depth(value):
        raise ValueError(TOO_DEEP)
    return value


def read_json(path: Path) -> Any:
    """Parse a file that contains one JSON value."""
    try:
        value = orjson.loads(read_text(path, MAX_FILE_SIZE))
    except orjson.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg}). Correct it, or copy the file again."
        raise InputError(path, problem, error.lineno) from None
    if exceeds_depth(value):
        raise InputError(path, f"{TOO_DEEP}. Flatten or delete the nested value.")
    return value


def read_json_list(path: Path) -> Iterator[Any]:
    """Yield the items of a file that contains one JSON list, parsing one at a time.

    Parsed at once, they would take ten times the file's size and slow the garbage collector.
    """
    with _translate_json_errors(path):
        for item in _decode_top_level(path, list[msgspec.Raw]):
            yield orjson.loads(memoryview(item))


def read_json_object(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the keys and values of a file that contains one JSON object, parsing one at a time."""
    with _translate_json_errors(path):
        for key, value in _decode_top_level(path, dict[str, msgspec.Raw]).items():
            yield key, orjson.loads(memoryview(value))


def _decode_top_level(path: Path, container_type: type) -> Any:
    """Decode the file as `container_type`, whose items are unparsed views into its bytes.

    The bytes take less memory than the text unless that is all ASCII.
    """
    return msgspec.json.decode(read_text(path, MAX_FILE_SIZE).encode(), type=container_type)


@contextmanager
def _translate_json_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, orjson.JSONDecodeError, RecursionError) as error:
        read_json(path)  # raises the error with its line number
        raise build_read_error(path, error) from None


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sync_file(file: IO[bytes]) -> None:
    """Flush `file` and block until its content is on disk."""
    file.flush()
    os.fsync(file.fileno())


@contextmanager
def open_atomic(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary file for writing, which replaces `path` if the block succeeds.

    An existing file keeps its permissions, and a symbolic link keeps pointing to it.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with temporary_path.open("wb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            if is_gzipped(path):
                with gzip.GzipFile("", "wb", 1, file, mtime=0) as compressed:
                    yield cast(IO[bytes], compressed)
            else:
                yield file
            sync_file(file)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
