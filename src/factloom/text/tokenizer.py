"""The interface through which an encoder's tokenizer is fitted, applied and stored."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from factloom.config.schema import Config
from factloom.utils.arrays import Array, compute_offsets

UNKNOWN_ID = 0


class TokenizedTexts(NamedTuple):
    """The tokens of several texts. Offsets count characters, as `compute_text_offsets` does."""

    ids: Array
    start: Array
    end: Array
    syntax: Array | None = None  # [tokens, 3]: part of speech, entity type, offset to the parent
    unknown_id: int = UNKNOWN_ID


class Tokenizer(Protocol):
    @classmethod
    def fit(cls, texts: pa.ChunkedArray, config: Config) -> tuple[Self, Tensor | str]:
        """Also return initial word vectors [words, size], or the name of pretrained weights."""
        ...

    @classmethod
    def load(cls, directory: Path, config: Config, manifest: Mapping[str, Any]) -> Self: ...

    def save(self, directory: Path) -> dict[str, Any]:
        """Write files into a model's `directory`, and return entries for its manifest."""
        ...

    def tokenize_texts(self, texts: pa.ChunkedArray) -> TokenizedTexts: ...


def compute_text_offsets(texts: pa.ChunkedArray) -> Array:
    """Return each text's start once all are joined by one separator, followed by the total."""
    return compute_offsets(pc.utf8_length(texts).to_numpy() + 1)
