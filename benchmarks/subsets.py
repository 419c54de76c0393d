"""Subsets of the benchmark data."""

import gzip
import shutil
import zlib
from pathlib import Path
from typing import Literal

import orjson

SPLITS = "train", "test", "valid"
VALID_FRACTION = 0.002  # small, so that validation adds little to the training time


def link_shards(data: Path, shard_count: int, directory: Path) -> Path:
    """Create and return `directory`, with links to the first shards of the wiki corpus."""
    directory.mkdir()
    for shard in sorted((data / "wiki/corpus").iterdir())[:shard_count]:
        (directory / shard.name).symlink_to(shard.resolve())
    return directory


def read_split_lines(bags: Path, split: str) -> list[bytes]:
    return gzip.decompress((bags / f"{split}.jsonl.gz").read_bytes()).splitlines(keepends=True)


def sample_bags(
    bags: Path, directory: Path, fractions: tuple[float, float], unit: Literal["sentence", "pair"]
) -> dict[str, int]:
    """Write `fractions` of the training and test rows, and return each split's row count.

    The rows of one `unit` are kept or dropped together.
    """
    directory.mkdir()
    shutil.copy(bags / "rel2id.json", directory)

    def hash_unit(line: bytes) -> int:
        row = orjson.loads(line)
        key = row["text"] if unit == "sentence" else row["h"]["id"] + row["t"]["id"]
        return zlib.crc32(key.encode())

    row_counts = {}
    for split, fraction in zip(SPLITS, (*fractions, VALID_FRACTION), strict=True):
        lines = read_split_lines(bags, split)
        sample = [line for line in lines if hash_unit(line) < fraction * 2**32]
        (directory / f"{split}.jsonl").write_bytes(b"".join(sample))
        row_counts[split] = len(sample)
    return row_counts
