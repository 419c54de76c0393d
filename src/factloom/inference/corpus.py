"""Extraction from all the pairs of a corpus, bucket by bucket."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from factloom.data.bags import Bags
from factloom.execution.device import initialize_device
from factloom.execution.executor import Executor
from factloom.execution.spill import PartitionStore
from factloom.inference.encoding_cache import EncodingCache
from factloom.inference.predictor import Predictor
from factloom.inference.stages import extract_new_facts
from factloom.model.model import Model
from factloom.model.serialization import load_model, save_model
from factloom.supervision.buckets import HashRange
from factloom.utils.arrays import Array


def extract_corpus_facts(predictor: Predictor, threshold: float) -> PartitionStore[pa.Table]:
    """Return each bucket's new facts, best first. The corpus is that of `predictor.cache`."""
    model, cache = predictor.model, predictor.cache
    assert cache.corpus
    for fold, network in enumerate(model.classifier.networks):
        cache.encode_corpus(fold, network, model.classifier.tokenizer, model.config)
    broadcast_model(model, cache.corpus.executor)
    [facts] = cache.corpus.executor.map_to_stores(
        "Scoring pairs",
        _extract_bucket_facts,
        cache.corpus.buckets,
        cache.corpus.hash_ranges,
        threads=False,
        model=model,
        cache=replace(cache, corpus=None),
        threshold=threshold,
    )
    return facts


def broadcast_model(model: Model, executor: Executor) -> None:
    executor.broadcast_value(model, save_model, _load_on_worker)


def _load_on_worker(directory: Path) -> Model:
    return load_model(directory, initialize_device())


def _extract_bucket_facts(
    bags: Bags, hash_range: HashRange, model: Model, cache: EncodingCache, threshold: float
) -> tuple[pa.Table]:
    def extract_serialized() -> list[Array]:
        predictor = Predictor(model, replace(cache, hash_range=hash_range))
        facts = extract_new_facts(predictor, bags, threshold)
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(sink, facts.schema, options=options) as writer:
            writer.write_table(facts)
        return [np.array(sink.getvalue()).view(np.uint8)]

    classifier = model.classifier
    parameters = classifier.networks, classifier.feature_extractor, classifier.example_counts
    inputs = parameters, model.graph, model.relations, bags, threshold
    checkpoint = cache.checkpoints.open_checkpoint("scoring", inputs, classifier.device)
    [content] = checkpoint.compute_once(extract_serialized)
    return (pa.ipc.open_stream(pa.py_buffer(content)).read_all(),)
