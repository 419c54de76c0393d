"""Dependency parsing with spaCy. Parses are stored in the user's cache directory."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

import numpy as np
import platformdirs
import pyarrow as pa
from torch import Tensor

from factloom.config.schema import Config
from factloom.text.spacy_pipelines import TEXT_CHUNK_SIZE, load_pipeline
from factloom.text.tokenizer import UNKNOWN_ID, TokenizedTexts, compute_text_offsets
from factloom.text.vocabulary import Vocabulary
from factloom.utils.arrays import Array
from factloom.utils.progress import track_progress

TAG_COUNT = 32  # the ids of parts of speech and of entity types are below this
PARSE_COLUMN_COUNT = 5  # see `_encode_parse`


@dataclass(frozen=True)
class DependencyTokenizer:
    """Splits texts into spaCy's tokens. Each gets the vocabulary id of its first word."""

    vocabulary: Vocabulary
    pipeline: str

    @classmethod
    def fit(cls, texts: pa.ChunkedArray, config: Config) -> tuple[Self, Tensor]:
        vocabulary, vectors = Vocabulary.fit(texts, config)
        return cls(vocabulary, config.encoder.parser), vectors

    @classmethod
    def load(cls, directory: Path, config: Config, manifest: Mapping[str, Any]) -> Self:
        return cls(Vocabulary.load(directory, config, manifest), config.encoder.parser)

    def save(self, directory: Path) -> dict[str, Any]:
        return self.vocabulary.save(directory)

    def tokenize_texts(self, texts: pa.ChunkedArray) -> TokenizedTexts:
        nlp = load_pipeline(self.pipeline, "parser", "encoder.parser")
        parses = _parse_texts(nlp, texts.to_pylist())
        table = np.concatenate([np.empty((0, PARSE_COLUMN_COUNT), np.int32), *parses])
        starts = table[:, 0] + np.repeat(compute_text_offsets(texts)[:-1], list(map(len, parses)))
        ends, words = starts + table[:, 1], self.vocabulary.tokenize_texts(texts)
        first_words = np.searchsorted(words.end, starts, "right")
        has_word = first_words < np.searchsorted(words.start, ends)
        ids = np.where(has_word, np.append(words.ids, UNKNOWN_ID)[first_words], UNKNOWN_ID)
        return TokenizedTexts(ids, starts, ends, table[:, 2:])


def _parse_texts(nlp: Any, texts: list[str]) -> list[Array]:
    """Return each text's encoded parse, from the cache if possible.

    The cache stores integers under a hash of the pipeline and the text, and never the text.
    """
    pipeline_hash = blake2b(repr(nlp.meta).encode()).digest()
    keys = [blake2b(text.encode(), digest_size=16, key=pipeline_hash).digest() for text in texts]
    path = platformdirs.user_cache_path("factloom", ensure_exists=True) / "parses.sqlite"
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS parses (key BLOB PRIMARY KEY, tokens BLOB)")
        query = "SELECT key, tokens FROM parses WHERE key = ?"
        parses = dict(row for key in keys for row in connection.execute(query, [key]))
        unique_texts = dict(zip(keys, texts, strict=True))
        missing = [(key, text) for key, text in unique_texts.items() if key not in parses]
        for start in track_progress(range(0, len(missing), TEXT_CHUNK_SIZE), "Parsing"):
            chunk_keys, chunk_texts = zip(*missing[start : start + TEXT_CHUNK_SIZE], strict=True)
            labels = nlp.pipe_labels.get("ner", [])
            tables = (_encode_parse(document, labels) for document in nlp.pipe(chunk_texts))
            rows = [(key, table.tobytes()) for key, table in zip(chunk_keys, tables, strict=True)]
            with connection:
                connection.executemany("INSERT OR IGNORE INTO parses VALUES (?, ?)", rows)
            parses.update(rows)
    return [np.frombuffer(parses[key], "<i4").reshape(-1, PARSE_COLUMN_COUNT) for key in keys]


def _encode_parse(document: Any, entity_labels: list[str]) -> Array:
    """Return each token's start, length, part of speech, entity type and offset to its parent."""
    table = document.to_array(["IDX", "LENGTH", "POS", "POS", "HEAD"]).astype("<i4")
    table[:, 3] = 0
    for entity in document.ents:
        table[entity.start : entity.end, 3] = 1 + entity_labels.index(entity.label_)
    table[:, 2:4] %= TAG_COUNT
    roots = np.flatnonzero(table[:, 4] == 0)
    table[roots, 4] = roots[:1] - roots  # one tree, even if spaCy finds several sentences
    return table
