"""The files of a model of format 2: one Arrow file of arrays, and XXH3 checksums."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash
from torch import Tensor

from factloom.io.array_store import read_arrays
from factloom.model.schemas import INDEX_VERSION, RECORD_SCHEMAS

ARRAYS_FILE = "arrays.arrow"
# An ensemble of one classifier may be stored without that classifier's index.
UNINDEXED_CLASSIFIER = re.compile(r"^head\.(reading|blind)\.(?!\d)")


def compute_checksum(path: Path) -> str:
    """XXH3 is enough to detect damage, and several times as fast as SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def get_checksums(manifest: Mapping[str, Any]) -> dict[str, str]:
    return dict(manifest["xxh3"])


def read_content(directory: Path, manifest: Mapping[str, Any]) -> dict[str, Any]:
    has_current_indexes = manifest["indexes"] == INDEX_VERSION
    return read_arrays(directory / ARRAYS_FILE, RECORD_SCHEMAS, has_current_indexes)


def upgrade_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {UNINDEXED_CLASSIFIER.sub(r"\g<0>0.", key): value for key, value in weights.items()}
