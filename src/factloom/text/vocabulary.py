"""A word vocabulary, and its initial vectors: read from a file, or pretrained on the text."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy import sparse

from factloom.config.schema import Config, WordsConfig
from factloom.io.word_vectors import read_word_vectors
from factloom.text.tokenizer import UNKNOWN_ID, TokenizedTexts
from factloom.text.tokens import Tokens
from factloom.utils.arrays import (
    Array,
    compute_segment_ids,
    find_indices,
    lookup_values,
    split_by_cost,
)
from factloom.utils.hashing import hash_strings
from factloom.utils.threads import map_in_threads

CONTEXT_WINDOW = 4  # tokens on each side
MAX_CONTEXT_WORDS = 10_000
VECTOR_RMS = 0.5  # the root mean square to which the vectors of either source are scaled
TEXT_CHUNK_BYTES = 200_000  # the tokens of a chunk fit in a CPU's cache
SVD_OVERSAMPLING, SVD_ITERATIONS = 20, 3


def tokenize_chunks(texts: pa.ChunkedArray) -> Iterator[Tokens]:
    """Yield the tokens of consecutive chunks of `texts`."""
    chunks = split_by_cost(pc.binary_length(texts).to_numpy(), TEXT_CHUNK_BYTES)
    return map_in_threads(lambda chunk: Tokens.from_texts(texts[chunk].to_pylist()), chunks)


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]  # lower case, most frequent first, after "" for unknown words

    @classmethod
    def fit(cls, texts: pa.ChunkedArray, config: Config) -> tuple[Self, torch.Tensor]:
        vocabulary = cls.from_texts(texts, config.words)
        vectors = build_word_vectors(vocabulary, texts, config.words, config.seed)
        return vocabulary, torch.from_numpy(vectors)

    @classmethod
    def load(cls, directory: Path, config: Config, manifest: Mapping[str, Any]) -> Self:
        return cls(json.loads((directory / "vocabulary.json").read_bytes()))

    def save(self, directory: Path) -> dict[str, Any]:
        (directory / "vocabulary.json").write_text(json.dumps(self.words))
        return {}

    @classmethod
    def from_texts(cls, texts: pa.ChunkedArray, config: WordsConfig) -> Self:
        hashes, counts = np.unique(
            np.concatenate([tokens.folded_hashes for tokens in tokenize_chunks(texts)]),
            return_counts=True,
        )
        order = np.argsort(-counts, kind="stable")[: config.max_words]
        order = order[counts[order] >= config.min_count]
        words, is_missing = np.full(len(hashes), "", object), np.zeros(len(hashes), bool)
        is_missing[order] = True
        for tokens in tokenize_chunks(texts):
            chunk_hashes, first_tokens = np.unique(tokens.folded_hashes, return_index=True)
            indices = find_indices(hashes, chunk_hashes)
            is_new = is_missing[indices]
            words[indices[is_new]] = list(map(tokens.get_folded_word, first_tokens[is_new]))
            is_missing[indices] = False
        return cls(["", *words[order]])

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def _hash_index(self) -> tuple[Array, Array]:
        """The sorted hashes of `words`, and the id of each."""
        hashes = hash_strings(self.words)
        ids = np.argsort(hashes).astype(np.int32)
        return hashes[ids], ids

    def lookup_ids(self, tokens: Tokens) -> Array:
        word_hashes = tokens.folded_hashes[tokens.word_token_indices]
        return lookup_values(*self._hash_index, word_hashes, UNKNOWN_ID)[tokens.word_ids]

    def tokenize_texts(self, texts: pa.ChunkedArray) -> TokenizedTexts:
        chunks, offset = [(np.empty(0, np.int32), np.empty(0, int), np.empty(0, int))], 0
        for tokens in tokenize_chunks(texts):
            chunks.append((self.lookup_ids(tokens), tokens.start + offset, tokens.end + offset))
            offset += int(tokens.text_starts[-1])
        ids, starts, ends = map(np.concatenate, zip(*chunks, strict=True))
        return TokenizedTexts(ids, starts, ends)


def build_word_vectors(
    vocabulary: Vocabulary, texts: pa.ChunkedArray, config: WordsConfig, seed: int
) -> Array:
    """Return vectors [words, size]. A word that the source lacks gets a small random vector."""
    if config.vectors:
        word_ids = {word: index for index, word in enumerate(vocabulary.words)}
        file_vectors = read_word_vectors(config.vectors, word_ids)
        known_ids, values = np.array(list(file_vectors)), np.stack(list(file_vectors.values()))
    else:
        known_ids = np.arange(len(vocabulary))
        values = _factorize_matrix(_compute_ppmi(vocabulary, texts), config.width, seed)
    shape = len(vocabulary), values.shape[1]
    vectors = np.random.default_rng(seed).normal(0, VECTOR_RMS / 5, shape)
    if values.any():
        vectors[known_ids] = values * VECTOR_RMS / np.sqrt(np.mean(values**2))
    return vectors.astype(np.float32)


def _compute_ppmi(vocabulary: Vocabulary, texts: pa.ChunkedArray) -> sparse.csr_array:
    """Return the positive pointwise mutual information [words, contexts] of `texts`, with smoothed
    context counts (Levy, Goldberg and Dagan 2015)."""
    chunks = [
        (np.diff(tokens.offsets), vocabulary.lookup_ids(tokens))
        for tokens in tokenize_chunks(texts)
    ]
    lengths, ids = map(np.concatenate, zip(*chunks, strict=True))
    sentence_ids, shape = compute_segment_ids(lengths), (len(vocabulary), len(vocabulary))
    counts = sparse.csr_array(shape, dtype=np.float32)
    for distance in range(1, CONTEXT_WINDOW + 1):
        is_same_sentence = sentence_ids[distance:] == sentence_ids[:-distance]
        pairs = ids[:-distance][is_same_sentence], ids[distance:][is_same_sentence]
        weights = np.full(is_same_sentence.sum(), 1 / distance, np.float32)
        counts += sparse.coo_array((weights, pairs), shape)
    # Right and left contexts have separate columns.
    context_count = min(len(vocabulary), MAX_CONTEXT_WORDS)
    counts = sparse.hstack([counts[:, :context_count], counts.T[:, :context_count]]).tocoo()
    smoothed = counts.sum(0) ** 0.75
    expected = counts.sum(1)[counts.row] * smoothed[counts.col] / smoothed.sum()
    counts.data = np.log(counts.data / expected).clip(min=0)
    ppmi = counts.tocsr()
    ppmi.eliminate_zeros()
    return ppmi


def _factorize_matrix(matrix: sparse.csr_array, rank: int, seed: int) -> Array:
    """Return the normalized rows [rows, rank] of U √Σ, from a randomized SVD of `matrix` (Halko,
    Martinsson and Tropp 2011)."""
    shape = matrix.shape[0], rank + SVD_OVERSAMPLING
    basis = np.random.default_rng(seed).standard_normal(shape, np.float32)
    for _ in range(SVD_ITERATIONS):
        basis = torch.linalg.qr(torch.from_numpy(matrix @ (matrix.T @ basis))).Q.numpy()
    left_vectors, singular_values, _ = np.linalg.svd((matrix.T @ basis).T, full_matrices=False)
    vectors = (basis @ left_vectors * np.sqrt(singular_values))[:, :rank]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    return np.pad(vectors, ((0, 0), (0, rank - vectors.shape[1])))
