"""`embed`: train a graph's embedding, and evaluate it by link prediction."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from factloom.api.arguments import StrPath, StrPaths, to_path_list
from factloom.config.schema import (
    Config,
    ConfigSource,
    merge_settings,
    read_settings,
    resolve_config,
)
from factloom.errors import FactloomError, InputError
from factloom.execution.output_directory import open_output_directory, write_json
from factloom.io.datasets.splits import parse_split_name
from factloom.io.kg.tables import merge_graph_tables, read_graph_files
from factloom.io.results import write_results
from factloom.kg import embedding
from factloom.kg.build import build_graph
from factloom.kg.graph import Graph
from factloom.metrics.link_prediction import evaluate_link_prediction
from factloom.metrics.ranking import Metrics
from factloom.utils.arrays import Array, sort_unique_rows
from factloom.utils.hashing import hash_entity_ids, hash_to_uniform, hash_unordered_pairs
from factloom.utils.progress import log, record_stage_times, time_stage

# Ranking among all entities needs more training than the graph features of a pair do.
LINK_PREDICTION_SETTINGS = {
    "epochs": 60,
    "learning_rate": 0.2,
    "margin": 5,
    "candidates": 256,
    "cool_down": 0.9,
}
TEST_FRACTION, MAX_TEST_TRIPLES = 0.05, 2000


def embed(
    kg: StrPaths,
    out: StrPath,
    *,
    method: str | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    config: ConfigSource = None,
    overwrite: bool = False,
) -> Metrics:
    """Write `entities.parquet`, `relations.parquet` and `metrics.json`, and return the metrics.

    Files named `valid` and `test` are held out. Without `test`, a sample of the pairs is.
    With `overwrite`, earlier output in `out` is replaced even if it was edited.
    """
    method, settings = _resolve_settings(config, method, epochs, seed)
    paths = to_path_list(kg)
    with (
        open_output_directory(Path(out), "embed", paths, overwrite) as staging,
        record_stage_times() as seconds,
    ):
        with time_stage("reading the graph"):
            graph, splits = _read_splits(paths, settings.alignment.language)
            train, held_out = _separate_training_triples(graph, splits, paths[0])
        with time_stage("embedding"):
            width = settings.network.width
            vectors = embedding.train_embedding(
                replace(graph, triples=train), method, width, settings.embedding, settings.seed
            )
        with time_stage("link prediction"):
            split_metrics = {
                name: evaluate_link_prediction(vectors, triples, graph.triples)
                for name, triples in held_out.items()
            }
        forward, inverse = np.split(vectors.relations, 2)
        columns = {"vector": forward} | ({"inverse": inverse} if method == "ptranse" else {})
        if vectors.projections is not None:
            columns["normal" if method == "transh" else "matrix"] = vectors.projections
        _write_vectors(staging / "entities.parquet", graph.entities, {"vector": vectors.entities})
        _write_vectors(staging / "relations.parquet", graph.relations, columns)
        test_metrics = split_metrics.pop("test")
        metrics = {"method": method, **test_metrics, **split_metrics, "seconds": seconds}
        write_json(staging / "metrics.json", metrics)
    return metrics


def _resolve_settings(
    source: ConfigSource, method: str | None, epochs: int | None, seed: int | None
) -> tuple[str, Config]:
    """Return the method separately, since `embed` has more methods than the schema accepts."""
    defaults = {"embedding": {"method": "transe", **LINK_PREDICTION_SETTINGS}}
    settings = merge_settings(defaults, read_settings(source))
    settings = merge_settings(settings, {"embedding": {"epochs": epochs}})
    if not isinstance(section := settings["embedding"], dict):
        raise FactloomError(f"The setting embedding is {section!r}. Give a table of settings.")
    configured_method = section.pop("method")
    if (method := str(method or configured_method).lower()) not in embedding.METHODS:
        raise FactloomError(
            f"There is no method {method!r}. Choose from: {', '.join(embedding.METHODS)}."
        )
    return method, resolve_config(settings, seed=seed)


def _read_splits(paths: list[Path], language: str) -> tuple[Graph, dict[str, Array]]:
    """Return the whole graph, and its triples [n, 3] by the split that their file's name gives."""
    files = read_graph_files(paths, language)
    graph = build_graph(merge_graph_tables(tables for _, tables in files))
    parts: dict[str, list[Array]] = {}
    for file, tables in files:
        split, _ = parse_split_name(file) or ("train", 0)
        heads, relations, tails = (column.to_pylist() for column in tables.triples.columns)
        columns = (
            graph.find_entities(hash_entity_ids(heads)),
            graph.find_relations(relations),
            graph.find_entities(hash_entity_ids(tails)),
        )
        parts.setdefault(split, []).append(np.column_stack(columns))
    return graph, {name: sort_unique_rows(np.concatenate(rows)) for name, rows in parts.items()}


def _separate_training_triples(
    graph: Graph, splits: dict[str, Array], source: Path
) -> tuple[Array, dict[str, Array]]:
    """Return the training triples, and the held-out splits, which are disjoint from them."""
    held_out = dict(splits)
    train = held_out.pop("train", graph.triples[:0])
    shape = graph.entity_count, len(graph.relations), graph.entity_count

    def encode_triples(triples: Array) -> Any:
        return np.ravel_multi_index(tuple(triples.T), shape)

    for name, triples in held_out.items():
        if (is_shared := np.isin(encode_triples(train), encode_triples(triples))).any():
            log.warning("Left out %d training triples that are in %s too", is_shared.sum(), name)
            train = train[~is_shared]
    if not len(train):
        raise InputError(source, "no triples to train on. Give rows of head, relation and tail.")
    if "test" not in held_out:  # sample unordered pairs, or an inverse relation would leak a triple
        pair_hashes = hash_unordered_pairs(graph.entity_hashes[train[:, ::2]])
        test_fraction = min(TEST_FRACTION, MAX_TEST_TRIPLES / len(train))
        is_test = hash_to_uniform(pair_hashes, "link prediction") < test_fraction
        train, held_out["test"] = train[~is_test], train[is_test]
        log.info("No test file: held out %d triples", is_test.sum())
    return train, held_out


def _write_vectors(path: Path, items: pa.Table, columns: dict[str, Array]) -> None:
    """Write the `id` of each of `items`, with its row of each column flattened to a list."""
    list_columns = {
        name: pa.FixedSizeListArray.from_arrays(values.ravel(), values[0].size)
        for name, values in columns.items()
    }
    write_results(pa.table({"id": items["id"], **list_columns}), path)
