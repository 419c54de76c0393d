"""The row vectors of a shared encoder, which reads a sentence once for all the pairs in it.

Those pairs belong to bags in different batches, so the vectors are computed first and kept on disk.
"""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch

from factloom.config.schema import Config
from factloom.data.bags import Bags
from factloom.execution.checkpoints import NO_CHECKPOINTS, CheckpointStore
from factloom.execution.device import initialize_device, use_deterministic_algorithms
from factloom.execution.spill import PartitionStore
from factloom.io.files import sync_file
from factloom.nn.network import ROW_CHUNK_SIZE, Network
from factloom.nn.tokenized_bags import RowEncodings, TokenizedBags
from factloom.supervision.buckets import HashRange, find_bucket_slice
from factloom.supervision.pairs import PairDataset
from factloom.text.tokenizer import Tokenizer
from factloom.utils.arrays import Array, find_indices, sort_unique
from factloom.utils.progress import track_progress


class EncodedPartition(NamedTuple):
    pair_hashes: Array  # [rows], sorted
    row_hashes: Array  # [rows]
    vectors: Array  # [rows, encoder.output_size]


@dataclass
class EncodingCache:
    """With a `corpus`, each network encodes all its partitions once, where a sentence's pairs are
    still together. `hash_range` limits lookups to the pairs of one bucket."""

    checkpoints: CheckpointStore = NO_CHECKPOINTS
    corpus: PairDataset | None = None
    partitions: dict[int, PartitionStore[EncodedPartition]] = field(default_factory=dict)  # by fold
    hash_range: HashRange = (0, 2**64 - 1)

    def encode_corpus(
        self, fold: int, network: Network, tokenizer: Tokenizer, config: Config
    ) -> None:
        if self.corpus and network.encoder.is_shared and fold not in self.partitions:
            [self.partitions[fold]] = self.corpus.executor.map_to_stores(
                "Reading sentences",
                _encode_partition,
                self.corpus.partitions,
                threads=False,
                network=network,
                tokenizer=tokenizer,
                config=config,
                checkpoints=self.checkpoints,
            )

    def get_encodings(
        self, fold: int, network: Network, tokenizer: Tokenizer, *parts: TokenizedBags
    ) -> RowEncodings | None:
        """Return the vectors of all rows of `parts`, or None unless the encoder is shared."""
        if not network.encoder.is_shared:
            return None
        self.encode_corpus(fold, network, tokenizer, parts[0].config)
        row_hashes = sort_unique(np.concatenate([texts.row_hashes for texts in parts]))
        if fold not in self.partitions:
            return encode_rows(network, parts, row_hashes, self.checkpoints)
        blocks = self._iterate_blocks(self.partitions[fold], network, parts, row_hashes)
        return _collect_encodings(blocks, network.encoder.output_size)

    def _iterate_blocks(
        self,
        partitions: Iterable[EncodedPartition],
        network: Network,
        parts: Sequence[TokenizedBags],
        row_hashes: Array,
    ) -> Iterator[tuple[Array, Array]]:
        """Yield hashes and vectors from `partitions`, then encode the rows that those lack."""
        is_missing = np.ones(len(row_hashes), bool)
        for partition in partitions:
            bucket = find_bucket_slice(partition.pair_hashes, self.hash_range)
            indices = find_indices(row_hashes, partition.row_hashes[bucket])
            rows = np.flatnonzero(indices >= 0)
            rows = rows[is_missing[indices[rows]]]
            is_missing[indices[rows]] = False
            yield partition.row_hashes[bucket][rows], partition.vectors[bucket][rows]
        if encodings := encode_rows(network, parts, row_hashes[is_missing], self.checkpoints):
            yield encodings.row_hashes, encodings.lookup_vectors(encodings.row_hashes)


@torch.inference_mode()
def encode_rows(
    network: Network,
    parts: Sequence[TokenizedBags],
    row_hashes: Array,
    checkpoints: CheckpointStore,
) -> RowEncodings | None:
    """Encode the rows of `parts` that have the sorted `row_hashes`, into a memory-mapped file."""
    if not len(row_hashes):
        return None
    network.eval()
    batches, vector_indices = _plan_batches(row_hashes, parts)
    inputs = network.encoder, parts, row_hashes
    checkpoint = checkpoints.open_checkpoint("reading", inputs, network.device)
    # Writing through a memory map would crash the process on a full disk.
    with checkpoint.open_append_file() as file, use_deterministic_algorithms(network.device):
        completed_count, byte_count = checkpoint.restore_state((0, 0))
        file.truncate(byte_count)
        for texts, rows in track_progress(batches[completed_count:], "Reading sentences"):
            tokens = texts.build_token_batch(rows, np.zeros_like(rows), network.device)
            byte_count += file.write(
                network.encoder(tokens).vectors.float().cpu().numpy().tobytes()
            )
            completed_count += 1
            if completed_count == len(batches) or checkpoint.is_due:
                sync_file(file)
                checkpoint.save_state((completed_count, byte_count))
        vectors = np.memmap(file, np.float32, "r").reshape(-1, network.encoder.output_size)
        return RowEncodings(row_hashes, vector_indices, vectors)


def _encode_partition(
    bags: Bags, network: Network, tokenizer: Tokenizer, config: Config, checkpoints: CheckpointStore
) -> tuple[EncodedPartition]:
    """This may run on a Dask worker, which has a device of its own."""
    texts = TokenizedBags.from_bags(bags, tokenizer, config)
    network = network.to(initialize_device())
    vectors = np.empty((0, network.encoder.output_size), np.float32)
    if encodings := encode_rows(network, [texts], sort_unique(texts.row_hashes), checkpoints):
        vectors = encodings.lookup_vectors(texts.row_hashes)
    return (EncodedPartition(bags.pair_hashes[bags.rows.row_ids], texts.row_hashes, vectors),)


def _collect_encodings(
    blocks: Iterable[tuple[Array, Array]], vector_size: int
) -> RowEncodings | None:
    hash_blocks = [np.empty(0, np.uint64)]
    with tempfile.TemporaryFile() as file:
        for block_hashes, block_vectors in blocks:
            hash_blocks.append(block_hashes)
            file.write(block_vectors.tobytes())
        if not len(row_hashes := np.concatenate(hash_blocks)):
            return None
        file.flush()
        order = np.argsort(row_hashes, kind="stable")
        vectors = np.memmap(file, np.float32, "r").reshape(-1, vector_size)
        return RowEncodings(row_hashes[order], order, vectors)


def _plan_batches(
    row_hashes: Array, parts: Sequence[TokenizedBags]
) -> tuple[list[tuple[TokenizedBags, Array]], Array]:
    """Return batches of rows of similar length, and the position of each hash's row among them."""
    batches, positions, row_count = [], np.full(len(row_hashes), -1), 0
    for texts in parts:
        indices = find_indices(row_hashes, texts.row_hashes)
        order = np.lexsort((texts.bounds[:, 0], np.diff(texts.bounds)[:, 0]))
        order = order[(indices[order] >= 0) & (positions[indices[order]] < 0)]
        positions[indices[order]] = row_count + np.arange(len(order))
        row_count += len(order)
        starts = range(0, len(order), ROW_CHUNK_SIZE)
        batches += [(texts, order[start : start + ROW_CHUNK_SIZE]) for start in starts]
    return batches, positions
