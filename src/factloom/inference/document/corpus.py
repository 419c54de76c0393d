"""Extraction from a linked corpus: each partition is read, and then each bucket is pooled."""

import numpy as np
import pyarrow as pa

from factloom.data.documents import DocumentBatch
from factloom.execution.checkpoints import CheckpointStore
from factloom.execution.executor import Executor
from factloom.execution.spill import PartitionStore
from factloom.inference.corpus import broadcast_model
from factloom.inference.document.facts import build_document_facts
from factloom.inference.document.observations import OBSERVATION, find_observations
from factloom.inference.predictor import Predictor
from factloom.linking.display_names import DisplayNames
from factloom.linking.pipeline import LinkedCorpus
from factloom.model.model import Model
from factloom.supervision.buckets import HashRange, compute_hash_ranges, find_bucket_slice
from factloom.utils.arrays import Array


def extract_document_facts(
    model: Model,
    corpus: LinkedCorpus,
    threshold: float,
    executor: Executor,
    checkpoints: CheckpointStore,
) -> PartitionStore[pa.Table]:
    """Return each bucket's new facts, best first."""
    broadcast_model(model, executor)
    [observations] = executor.map_to_stores(
        "Reading documents",
        _read_partition,
        corpus.batches,
        threads=False,
        model=model,
        checkpoints=checkpoints,
    )
    [facts] = executor.map_to_stores(
        "Pooling documents",
        _pool_bucket,
        compute_hash_ranges(sum(map(len, observations))),
        threads=False,
        observations=observations,
        batches=corpus.batches,
        display_names=corpus.display_names,
        model=model,
        threshold=threshold,
    )
    return facts


def _read_partition(
    batch: DocumentBatch, model: Model, checkpoints: CheckpointStore
) -> tuple[Array]:
    assert model.document_model
    arguments = batch, model.document_model, model.graph, model.config.documents.window
    device = model.document_model.network.device
    checkpoint = checkpoints.open_checkpoint("document reading", arguments, device)
    [content] = checkpoint.compute_once(lambda: [find_observations(*arguments).view(np.uint8)])
    return (content.view(OBSERVATION),)


def _pool_bucket(
    bucket: HashRange,
    observations: PartitionStore[Array],
    batches: PartitionStore[DocumentBatch],
    display_names: DisplayNames,
    model: Model,
    threshold: float,
) -> tuple[pa.Table]:
    slices = (part[find_bucket_slice(part["pair_hash"], bucket)] for part in observations)
    parts = zip(slices, batches, strict=True)
    return (build_document_facts(Predictor(model), parts, display_names, threshold),)
