"""The identity of the installed code, which checkpoints and Dask workers must match."""

from functools import cache
from pathlib import Path

from factloom.io.files import compute_file_digest


@cache
def compute_source_digests() -> list[str]:
    """Return the digest of each source file of the package, ordered by path."""
    return list(map(compute_file_digest, sorted(Path(__file__).parents[1].rglob("*.py"))))
