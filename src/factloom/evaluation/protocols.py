"""The evaluation protocols of the relation extraction literature, and their registry."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np

from factloom.data.bags import Bags
from factloom.errors import FactloomError, InputError, LeakError
from factloom.evaluation.evaluator import Evaluator, sort_by_hash
from factloom.io.datasets.instances import build_bags
from factloom.io.datasets.splits import read_bags, read_instances
from factloom.io.detection import detect_layout
from factloom.metrics import classification, noise
from factloom.metrics.ranking import Metrics, Ranking, compute_mean, compute_ranking_metrics
from factloom.model.model import Model
from factloom.utils.arrays import RaggedArray, is_in_sorted, select_top_k_per_group


@dataclass(frozen=True)
class EvaluationSet:
    """Labeled bags, and the file that they were read from."""

    file: Path
    bags: Bags
    valid: Bags | None = None  # for protocols that select a threshold

    @classmethod
    def from_file(cls, file: Path) -> Self:
        if not len(bags := read_bags(file)):
            raise InputError(file, "no rows. Give labeled bags.")
        return cls(file, sort_by_hash(bags))

    def exclude_training_pairs(self, model: Model) -> Self:
        """Return the set without the training pairs of `model`, or `self` if it has none.

        Raises LeakError if no pair remains, or if the model learned from the edges of any pair.
        """
        is_leaked = model.classifier.find_leaked_pairs(self.bags)
        is_trained = is_in_sorted(model.classifier.trained_pair_hashes, self.bags.pair_hashes)
        if is_leaked.any() or is_trained.all():
            raise LeakError(
                f"The model has learned from {(is_leaked | is_trained).sum()} of the "
                f"{len(self.bags)} pairs in {self.file}, through their edges in the graph or their "
                "training rows, so its metrics would be inflated. "
                f"Train it again with `factloom train --hold-out {self.file}`."
            )
        return replace(self, bags=self.bags.select_bags(~is_trained)) if is_trained.any() else self


EvaluationProtocol = Callable[[Evaluator, EvaluationSet], Metrics]


def evaluate_held_out(evaluator: Evaluator, evaluation_set: EvaluationSet) -> Metrics:
    return compute_ranking_metrics(evaluator.compute_labeled_scores(evaluation_set.bags))


def evaluate_one_two_all(evaluator: Evaluator, evaluation_set: EvaluationSet) -> Metrics:
    """Score each pair that has several sentences from a random one, from two and from all."""
    has_several_rows = evaluation_set.bags.rows.sizes > 1
    bags = evaluation_set.bags.select_bags(has_several_rows)
    row_bags = bags.rows.row_ids
    priorities = np.random.default_rng(0).random(len(row_bags))
    metrics: Metrics = {}
    for name, row_limit in {"one": 1, "two": 2, "all": None}.items():
        if row_limit:
            kept = select_top_k_per_group(row_bags, priorities, row_limit)
            rows = RaggedArray.from_row_ids(row_bags[kept], bags.rows.values[kept], len(bags))
            scores = evaluator.compute_labeled_scores(replace(bags, rows=rows))
        else:
            all_scores = evaluator.compute_labeled_scores(evaluation_set.bags)
            scores = all_scores.select_bags(has_several_rows)
        precisions = scores.ranking.compute_cutoff_precisions()
        mean_precision = compute_mean(precisions.values())
        metrics[name] = {**precisions, "mean": mean_precision, "ap": scores.ranking.ap}
    return {**metrics, "pairs": len(bags)}


def evaluate_na_noise(evaluator: Evaluator, evaluation_set: EvaluationSet) -> Metrics:
    return noise.evaluate_na_noise(evaluator.compute_labeled_scores(evaluation_set.bags))


def evaluate_na_share(evaluator: Evaluator, evaluation_set: EvaluationSet) -> Metrics:
    return noise.evaluate_na_share(evaluator.compute_labeled_scores(evaluation_set.bags))


def evaluate_nyt10m(evaluator: Evaluator, evaluation_set: EvaluationSet) -> Metrics:
    """Return the AUC, and F1 at 0.5 and at the best thresholds on the test and validation sets."""
    scores = evaluator.compute_labeled_scores(evaluation_set.bags)
    thresholds = {"at_half": 0.5, "at_best_on_test": classification.find_best_threshold(scores)}
    if evaluation_set.valid is not None:
        valid_scores = evaluator.compute_labeled_scores(evaluation_set.valid)
        thresholds["at_best_on_valid"] = classification.find_best_threshold(valid_scores)
    metrics = {
        name: classification.compute_threshold_metrics(scores, threshold)
        for name, threshold in thresholds.items()
    }
    return {"auc": scores.ranking.auc, "max_micro_f1": scores.ranking.max_f1, **metrics}


def evaluate_nyt_h(evaluator: Evaluator, evaluation_set: EvaluationSet) -> Metrics:
    """Classify the file's bags, grouped by their id (bag2bag), and its single rows (bag2sent)."""
    check_protocol_input("nyt-h", evaluation_set)
    if evaluator.relation_subset or evaluator.rank_by != "score":
        raise FactloomError(
            "--protocol nyt-h predicts the class with the highest score. "
            "Omit --relations and --rank-by."
        )
    rows = list(read_instances(evaluation_set.file))
    row_bags = build_bags(rows, np.arange(len(rows)))
    is_evaluated = np.isin(row_bags.pair_hashes, evaluation_set.bags.pair_hashes)
    rows = list(compress(rows, is_evaluated & (row_bags.labels.sizes > 0)))
    file_bag_ids = np.unique([str(row.bag) for row in rows], return_inverse=True)[1]
    relations, metrics = evaluator.model.relations, {}
    for track, bag_ids in {"bag2bag": file_bag_ids, "bag2sent": np.arange(len(rows))}.items():
        bags = build_bags(rows, bag_ids)
        is_correct = np.bincount(bag_ids, [bool(row.verdict) for row in rows]) > 0
        is_judged = np.bincount(bag_ids, [row.verdict is not None for row in rows]) > 0
        scores = evaluator.score_bags(bags)
        predicted = np.column_stack([scores.na_score, scores.score]).argmax(1) - 1
        all_relations = relations + tuple(sorted(set(bags.relations) - set(relations)))
        predictions = predicted[:, None] == np.arange(len(all_relations))
        distant_labels = bags.reindex_labels(all_relations).to_multi_hot()
        metrics[track] = classification.compute_nyt_h_metrics(
            predictions, distant_labels, is_correct, is_judged
        )
        if track == "bag2bag":  # rank the bags by the score of their distant label
            label_scores = (scores.score * distant_labels[:, : len(relations)]).max(1)
            order = np.flatnonzero(is_judged)[np.argsort(bags.pair_hashes[is_judged])]
            ranking = Ranking.from_scores(label_scores[order], is_correct[order])
            metrics[track]["manual"] = ranking.compute_cutoff_precisions()
    return metrics


PROTOCOLS: dict[str, EvaluationProtocol] = {
    "held-out": evaluate_held_out,
    "one-two-all": evaluate_one_two_all,
    "na-noise": evaluate_na_noise,
    "na-share": evaluate_na_share,
    "nyt-h": evaluate_nyt_h,
    "nyt10m": evaluate_nyt10m,
}


def check_protocol_input(name: str, evaluation_set: EvaluationSet) -> None:
    """Raise if the protocol `name` cannot use `evaluation_set`. This needs no model."""
    if name == "nyt-h" and detect_layout(evaluation_set.file) != "nyt-h":
        problem = "not in NYT-H's layout, which the protocol nyt-h needs."
        raise InputError(evaluation_set.file, problem)
    if name == "na-share":
        noise.count_na_pairs_by_share(evaluation_set.bags.labels.sizes > 0)


def run_protocol(
    protocol: EvaluationProtocol,
    evaluator: Evaluator,
    full_set: EvaluationSet,
    unseen_set: EvaluationSet,
) -> Metrics:
    """Return the metrics on `unseen_set`, and under `all_pairs` those on a different `full_set`."""
    shared_count = len(full_set.bags) - len(unseen_set.bags)
    metrics = protocol(evaluator, unseen_set) | {"shared_pairs": shared_count}
    if unseen_set is not full_set:
        metrics["all_pairs"] = protocol(evaluator, full_set)
    return metrics


def get_protocol(name: str) -> EvaluationProtocol:
    if name.lower() not in PROTOCOLS:
        choices = ", ".join(PROTOCOLS)
        raise FactloomError(
            f"There is no protocol {name!r}. Choose from: {choices}; or, in `evaluate`, manual."
        )
    return PROTOCOLS[name.lower()]
