"""`check`: statistics of the inputs and warnings about them, without training."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from factloom.api.alignment import SUMMARY_FILE, align_corpus
from factloom.api.arguments import StrPath, StrPaths, load_graph
from factloom.config.schema import Config, ConfigSource, resolve_config, resolve_defaults
from factloom.data.bags import Bags
from factloom.errors import FactloomError, InputError
from factloom.execution.backends import open_executor
from factloom.io.datasets.splits import Dataset, read_dataset
from factloom.kg.graph import Graph
from factloom.reporting.diagnostics import Check, Coverage, Overlap, RelationCount
from factloom.reporting.time_estimates import estimate_document_seconds, estimate_seconds
from factloom.supervision.alignment import Alignment
from factloom.supervision.coverage import compute_coverage
from factloom.supervision.labels import log_scarce_relations
from factloom.utils.arrays import is_in_sorted, sort_unique
from factloom.utils.progress import capture_warnings


def check(
    corpus: StrPath | None = None,
    kg: StrPaths = (),
    *,
    data: StrPath | None = None,
    relations: StrPath | None = None,
    model: str | None = None,
    seed: int | None = None,
    config: ConfigSource = None,
) -> Check:
    """Read a corpus and a graph as `run` would, or a directory of bags as `train` would.

    Nothing is written. Input that would stop those commands raises the same error here.
    """
    if (bool(corpus and kg) == bool(data)) or (data and (corpus or relations)):
        raise FactloomError("Give either --corpus and --kg, or --data with or without --kg.")
    for_extraction = not data or Path(data, SUMMARY_FILE).is_file()
    settings = resolve_defaults(
        resolve_config(config, model, seed, for_documents=not data), for_extraction
    )
    _check_components(settings)
    with capture_warnings(suppress=True) as notices:
        if corpus:
            with open_executor() as executor:
                is_bag_model = not settings.documents.enabled
                alignment = align_corpus(corpus, kg, relations, settings, executor, is_bag_model)
            if not is_bag_model:
                _log_scarce_entity_relations(alignment)
            graph, dataset, summary = alignment.graph, alignment.dataset, alignment.summary
        else:
            assert data
            graph, dataset, summary = load_graph(kg, settings), read_dataset(Path(data)), {}
            if not len(dataset.train.labels.values):
                raise InputError(Path(data), "no training pair has a relation. Add examples.")
    if distant_count := summary.get("mention_pairs_too_far_apart"):
        notices.append(f"Left out {distant_count:,} mention pairs that are far apart in long lists")
    corpus_keys = ("documents", "sentences", "mentions", "pairs") if summary else ()
    train_row_count = dataset.train.count_items()["rows"]
    seconds = estimate_seconds(settings, train_row_count, summary.get("rows", 0))
    if corpus and settings.documents.enabled:
        seconds = estimate_document_seconds(settings, train_row_count, summary["sentences"])
    return Check(
        corpus={key: summary[key] for key in corpus_keys},
        graph=_count_graph_items(graph) if kg else {},
        splits={name: _count_split_items(bags) for name, bags in dataset.get_splits().items()},
        relations=_count_relation_facts(dataset, graph),
        coverage=Coverage(*compute_coverage(dataset.train, graph)) if kg else None,
        overlaps=_compute_overlaps(dataset),
        ignored_names=summary.get("ignored_names", []),
        doubtful_names=summary.get("doubtful_names", []),
        model=settings.model,
        seconds=seconds,
        notices=notices,
    )


def _log_scarce_entity_relations(alignment: Alignment) -> None:
    """Bags have no facts of the relations that take values, although a document model does."""
    graph, train = alignment.graph, alignment.dataset.train
    value_relations = {graph.relation_ids[i] for i in graph.literals["relation"].unique().tolist()}
    excluded = alignment.summary["relations_left_out"]
    counts = np.bincount(train.labels.values, minlength=len(train.relations)).tolist()
    log_scarce_relations(
        dict(zip(train.relations, counts, strict=True)),
        {name: reason for name, reason in excluded.items() if name not in value_relations},
    )


def _check_components(config: Config) -> None:
    """A preset's encoder and head are valid, so PyTorch is imported only for other ones."""
    presets = (resolve_config(model=config.model, for_documents=flag) for flag in (False, True))
    components = [(preset.encoder.kind, preset.network.head) for preset in presets]
    if (config.encoder.kind, config.network.head) not in components:
        from factloom.nn.architecture import Architecture

        Architecture.from_config(config)


def _count_graph_items(graph: Graph) -> dict[str, int]:
    alias_counts = pc.list_value_length(graph.entities["aliases"]).fill_null(0).to_numpy()
    has_name = graph.entities["name"].is_valid().to_numpy() | (alias_counts > 0)
    return {
        "triples": len(graph.triples),
        "relations": len(graph.relations),
        "entities": graph.entity_count,
        "named entities": int(has_name.sum()),
    }


def _count_split_items(bags: Bags) -> dict[str, int]:
    return bags.count_items() | {
        "NA pairs": int((bags.labels.sizes == 0).sum()),
        "largest bag": int(bags.rows.sizes.max(initial=0)),
    }


def _count_relation_facts(dataset: Dataset, graph: Graph) -> list[RelationCount]:
    """Return each relation's facts by split, in descending order of training facts."""
    splits = dataset.get_splits()
    ids = tuple(sorted({relation for bags in splits.values() for relation in bags.relations}))
    names = graph.get_relation_names(ids).to_pylist()
    counts = {
        split: np.bincount(bags.reindex_labels(ids).labels.values, minlength=len(ids)).tolist()
        for split, bags in splits.items()
    }
    relations = [
        RelationCount(ids[index], name, {split: counts[split][index] for split in splits})
        for index, name in enumerate(names)
    ]
    return sorted(relations, key=lambda relation: -relation.facts["train"])


def _compute_overlaps(dataset: Dataset) -> list[Overlap]:
    splits = dataset.get_splits()
    return [
        Overlap(
            first_name,
            second_name,
            int(is_in_sorted(sort_unique(first.pair_hashes), second.pair_hashes).sum()),
            int(pc.is_in(second.sentences["text"], first.sentences["text"]).to_numpy().sum()),
        )
        for (first_name, first), (second_name, second) in combinations(splits.items(), 2)
    ]
