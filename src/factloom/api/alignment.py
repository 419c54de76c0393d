"""`align`: build a dataset of labeled bags from a corpus and a graph."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from factloom.api.arguments import StrPath, StrPaths, load_graph, to_path_list
from factloom.config.schema import Config, ConfigSource, resolve_config
from factloom.data.bags import Bags
from factloom.errors import FactloomError, InputError
from factloom.execution.backends import open_executor
from factloom.execution.executor import Executor
from factloom.execution.output_directory import open_output_directory, write_json
from factloom.io.corpus import read_corpus
from factloom.io.datasets.splits import write_dataset, write_split
from factloom.kg.graph import Graph
from factloom.linking.entity_model import find_graph_entities
from factloom.linking.pipeline import link_corpus
from factloom.supervision.alignment import Alignment
from factloom.supervision.labels import (
    log_scarce_relations,
    read_target_relations,
    select_relations,
)
from factloom.supervision.pairs import PairDataset, group_pairs
from factloom.supervision.sampling import sample_dataset
from factloom.supervision.splits import TEST, assign_splits
from factloom.supervision.statistics import LabelStatistics, find_test_bags
from factloom.utils.arrays import Array
from factloom.utils.progress import log, time_stage, track_progress

SUMMARY_FILE = "alignment.json"


def align(
    corpus: StrPath,
    kg: StrPaths,
    out: StrPath,
    *,
    relations: StrPath | None = None,
    seed: int | None = None,
    config: ConfigSource = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write `train`, `valid` and `test` in OpenNRE's layout, and return `alignment.json`.

    With `overwrite`, earlier output in `out` is replaced even if it was edited.
    """
    settings, inputs = resolve_config(config, seed=seed), [corpus, *to_path_list(kg)]
    with (
        open_output_directory(Path(out), "align", inputs, overwrite) as staging,
        open_executor(staging, workers, scheduler) as executor,
    ):
        alignment = align_corpus(corpus, kg, relations, settings, executor)
        with time_stage("writing"):
            write_dataset(replace(alignment.dataset, test=None), staging)
            write_split(_iterate_test_bags(alignment, settings), "test", staging)
            write_json(staging / SUMMARY_FILE, alignment.summary)
    return alignment.summary


def align_corpus(
    corpus: StrPath,
    kg: StrPaths,
    relations: StrPath | None,
    config: Config,
    executor: Executor,
    is_bag_model: bool = True,
) -> Alignment:
    """Link `corpus` to the graph `kg`, label its pairs, and sample a dataset from them.

    Unless `is_bag_model`, a document model selects and logs its own relations. If none qualifies
    by its facts within sentences, the dataset then has the most frequent one.
    """
    documents = read_corpus(Path(corpus))
    graph = load_graph(kg, config)
    if not len(graph.triples):
        raise InputError(to_path_list(kg)[0], "no triples. Give rows of head, relation and tail.")
    targets = read_target_relations(Path(relations), graph) if relations else ()
    with time_stage("alignment"):
        linked = link_corpus(documents, graph, config.alignment, targets, None, executor)
        # Only extraction from bags needs the pairs of new entities, which have no labels.
        pairs = group_pairs(linked, config.alignment, executor, not config.documents.enabled)
        _check_has_pairs(pairs, graph, Path(corpus))
        statistics = LabelStatistics.compute(pairs, graph, config.alignment)
        counts = np.bincount(statistics.facts["relation"], minlength=len(graph.relations))
        fact_counts = dict(zip(graph.relation_ids, counts.tolist(), strict=True))
        pair_count, min_examples = pairs.summary["pairs"], config.alignment.min_examples
        try:
            selected, excluded = select_relations(fact_counts, pair_count, targets, min_examples)
        except FactloomError:
            if is_bag_model or not counts.any():
                raise
            selected, excluded = (graph.relation_ids[counts.argmax()],), {}
        dataset = sample_dataset(pairs, statistics, graph, selected, config.alignment, config.seed)
    train_counts = np.bincount(dataset.train.labels.values, minlength=len(selected)).tolist()
    if is_bag_model:
        log_scarce_relations(dict(zip(selected, train_counts, strict=True)), excluded)
    split_counts = {name: bags.count_items() for name, bags in dataset.get_splits().items()}
    split_counts["test"] = _count_test_items(statistics, graph.find_relations(selected), config)
    summary = {
        **pairs.summary,
        "facts": sum(fact_counts[relation] for relation in selected),
        "splits": split_counts,
        "relations": {relation: fact_counts[relation] for relation in selected},
        "relations_left_out": excluded,
    }
    message = "%(documents)d documents, %(sentences)d sentences, %(pairs)d pairs, %(facts)d facts"
    log.info(message, summary)
    return Alignment(graph, targets, pairs, statistics, dataset, summary)


def _check_has_pairs(pairs: PairDataset, graph: Graph, corpus: Path) -> None:
    counts = pairs.summary
    if not counts["sentences"]:
        raise InputError(corpus, "no text. Give documents that name the graph's entities.")
    if not counts["pairs"]:
        example_names = ", ".join(map(repr, graph.entities["label"].drop_null()[:3].to_pylist()))
        mention_count = sum(
            np.count_nonzero(find_graph_entities(batch, graph) >= 0)
            for batch in pairs.corpus.batches
        )
        raise InputError(
            corpus,
            f"none of its {counts['sentences']} sentences names two entities of the graph. "
            f"The graph's names, such as {example_names}, occur {mention_count} "
            "times. Names must match in spelling and case; if the triples hold ids, give the "
            "names in an `entities` file beside them.",
        )


def _count_test_items(
    statistics: LabelStatistics, relation_indices: Array, config: Config
) -> dict[str, int]:
    """Count the whole test split, of which `Alignment.dataset` may hold only a sample."""
    is_test = assign_splits(statistics.facts["key"], config.alignment) == TEST
    return {
        "pairs": statistics.test_pair_count,
        "rows": statistics.test_row_count,
        "facts": int(np.isin(statistics.facts["relation"][is_test], relation_indices).sum()),
    }


def _iterate_test_bags(alignment: Alignment, config: Config) -> Iterator[Bags]:
    """Yield the whole labeled test split, one bucket at a time."""
    buckets = alignment.pairs.buckets
    for bags in track_progress(buckets, "Writing the test set", len(buckets)):
        yield alignment.assign_labels(bags.select_bags(find_test_bags(bags, config.alignment)))
