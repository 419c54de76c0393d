"""Training and evaluation of many configurations on one dataset, with results cached on disk."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from factloom.config.schema import AlignmentConfig, Config
from factloom.data.bags import Bags
from factloom.evaluation.evaluator import Evaluator, sort_by_hash
from factloom.evaluation.protocols import EvaluationSet, get_protocol, run_protocol
from factloom.execution.runtime import Runtime
from factloom.execution.source_digests import compute_source_digests
from factloom.features.extractor import EmbeddingCache
from factloom.inference.predictor import Predictor
from factloom.io.datasets.splits import Dataset
from factloom.io.files import compute_file_digest, get_encoding, open_atomic
from factloom.kg.graph import Graph
from factloom.linking.disambiguation import AliasStatistics
from factloom.linking.linker import compute_alias_statistics
from factloom.metrics.ranking import LabeledScores
from factloom.model.model import Model
from factloom.training.pipeline import fit_feature_extractor, train_classifier
from factloom.training.splitting import NO_PAIRS, split_dataset
from factloom.training.trainer import serialize_histories
from factloom.utils.hashing import hash_to_uniform
from factloom.utils.progress import log, record_stage_times

STORED_FIELDS = ("scores", "labels", "unscored_counts", "pair_hashes")  # of `LabeledScores`


class RunResult(NamedTuple):
    record: dict[str, Any]  # as in runs.json: `config`, `epochs`, `seconds` and `figures`
    labeled_scores: dict[str, LabeledScores]  # `test`, `human_score` and `human_probability`


def compute_file_digests(files: Iterable[Path]) -> list[str]:
    """Return a line for each file with its name, its text encoding and its content's digest."""
    return [f"{path.name} {get_encoding(path)} {compute_file_digest(path)}" for path in files]


@dataclass
class ExperimentRunner:
    cache_directory: Path  # one file for each finished run
    input_digests: list[str]  # see `compute_file_digests`
    dataset: Dataset
    load_graph: Callable[[], Graph]  # not called if every run is cached
    test: EvaluationSet
    protocols: tuple[str, ...]
    human: EvaluationSet | None  # a second test set, with human labels
    human_relations: tuple[str, ...] | None  # the relations that are labeled in it
    runtime: Runtime
    _embedding_cache: EmbeddingCache = field(default_factory=dict)

    def evaluate_config(self, config: Config) -> RunResult:
        """Train a model with `config`, and run every protocol on the test set."""
        return self._load_or_compute(config, self.protocols, partial(self._run_tests, config))

    def validate_config(self, config: Config, fold_count: int | None) -> float:
        """Return the validation AP, or the mean AP of `fold_count`-fold cross-validation."""
        aps = []
        for fold in range(fold_count or 1):
            compute = partial(self._run_validation, config, fold, fold_count)
            result = self._load_or_compute(config, ("tuning", fold_count, fold), compute)
            aps.append(result.record["ap"])
        return float(np.mean(aps))

    def _run_tests(self, config: Config) -> RunResult:
        model, record = self._train_model(config)
        evaluator, unseen_set = Evaluator(Predictor(model)), self.test.exclude_training_pairs(model)
        metrics = {
            name: run_protocol(get_protocol(name), evaluator, self.test, unseen_set)
            for name in self.protocols
        }
        scores = {"test": evaluator.compute_labeled_scores(unseen_set.bags)}
        if self.human:
            evaluator = Evaluator(Predictor(model), relation_subset=self.human_relations)
            bags = self.human.exclude_training_pairs(model).bags
            scores["human_score"] = evaluator.compute_labeled_scores(bags, "score")
            scores["human_probability"] = evaluator.compute_labeled_scores(bags, "probability")
        return RunResult({**record, "figures": metrics}, scores)

    def _run_validation(self, config: Config, fold: int, fold_count: int | None) -> RunResult:
        if fold_count:
            train = self.dataset.train
            folds = (hash_to_uniform(train.pair_hashes, "k-fold") * fold_count).astype(int)
            is_test = np.isin(train.pair_hashes, self.test.bags.pair_hashes)
            fold_bags = sort_by_hash(train.select_bags((folds == fold) & ~is_test))
            model, record = self._train_model(config, fold_bags)
            ap = Evaluator(Predictor(model)).compute_labeled_scores(fold_bags).ranking.ap or 0
        else:
            _, record = self._train_model(config)
            ap = max(epoch["valid_ap"] or 0 for epoch in record["epochs"][0])
        return RunResult({**record, "ap": ap}, {})

    @cached_property
    def _graph_and_alias_statistics(self) -> tuple[Graph, AliasStatistics]:
        graph = self.load_graph()
        return graph, compute_alias_statistics([], graph, AlignmentConfig(), ())

    def _train_model(
        self, config: Config, fold_bags: Bags | None = None
    ) -> tuple[Model, dict[str, Any]]:
        """Return the model and its record. The pairs of `human` and `fold_bags` are held out."""
        self._embedding_cache = {  # the last element of a key is the seed
            key: value for key, value in self._embedding_cache.items() if key[-1] == config.seed
        }
        held_out = [] if self.human is None else [self.human.bags.pair_hashes]
        held_out += [] if fold_bags is None else [fold_bags.pair_hashes]
        hold_out = np.concatenate([NO_PAIRS, *held_out])
        # A fold cannot share an embedding, since its pairs are held out of it.
        embedding_cache = self._embedding_cache if fold_bags is None else None
        with record_stage_times() as seconds:
            graph, alias_statistics = self._graph_and_alias_statistics
            split = split_dataset(self.dataset, config.alignment.valid_share, hold_out)
            extractor = fit_feature_extractor(
                split, graph, config, self.runtime, embedding_cache=embedding_cache
            )
            classifier, histories = train_classifier(split, extractor, self.runtime)
        model = Model(config, graph, alias_statistics, classifier)
        return model, {
            "config": config.model_dump(mode="json"),
            **serialize_histories(histories),
            "seconds": seconds,
        }

    def _load_or_compute(
        self, config: Config, task_key: object, compute: Callable[[], RunResult]
    ) -> RunResult:
        """The cache file is named by a digest of all the run's inputs, and written atomically."""
        config_files = [path for path in (config.words.vectors, config.network.tree) if path]
        inputs = [
            compute_source_digests(),
            [version(package) for package in ("numpy", "torch", "transformers")],
            self.input_digests,
            compute_file_digests(config_files),
            config.model_dump_json(),
            task_key,
        ]
        digest = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]
        path = self.cache_directory / f"{config.model}-{config.seed}-{digest}.safetensors"
        if not path.exists():
            log.info("Training %s with seed %d", config.model, config.seed)
            _save_result(compute(), path)
        return _load_result(path)


def _save_result(result: RunResult, path: Path) -> None:
    arrays = {
        f"{name}.{field_name}": getattr(scores, field_name)
        for name, scores in result.labeled_scores.items()
        for field_name in STORED_FIELDS
    }
    relations = {name: scores.relations for name, scores in result.labeled_scores.items()}
    metadata = {"record": json.dumps(result.record), "relations": json.dumps(relations)}
    with open_atomic(path) as file:
        file.write(safetensors.numpy.save(arrays, metadata))


def _load_result(path: Path) -> RunResult:
    labeled_scores = {}
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
        for name, relations in json.loads(metadata["relations"]).items():
            arrays = (file.get_tensor(f"{name}.{field_name}") for field_name in STORED_FIELDS)
            labeled_scores[name] = LabeledScores(relations, *arrays)
    return RunResult(json.loads(metadata["record"]), labeled_scores)
