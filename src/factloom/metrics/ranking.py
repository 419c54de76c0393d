"""Ranking metrics for held-out evaluation, which ranks every (pair, relation) by its score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from factloom.utils.arrays import Array

PRECISION_CUTOFFS = (100, 200, 300)

Metrics = dict[str, Any]  # An undefined metric has the value None.


@dataclass(frozen=True)
class Ranking:
    """The ranks of the positive candidates, which are the only ranks at which recall changes."""

    ranks: Array  # [positives], one-based and ascending
    candidate_count: int
    fact_count: int  # includes gold facts that were not among the candidates

    @classmethod
    def from_scores(cls, scores: Array, labels: Array, unscored_count: int = 0) -> Self:
        """Rank the boolean `labels` by `scores`, which have the same shape. Ties keep their order.

        `unscored_count` is the number of gold facts without a score, which lower the recall.
        """
        order = np.argsort(-scores.ravel(), kind="stable")
        ranks = np.flatnonzero(labels.ravel()[order]) + 1
        return cls(ranks, scores.size, len(ranks) + unscored_count)

    @cached_property
    def true_positive_counts(self) -> Array:
        """The cumulative number of positives at each of `ranks`."""
        return np.arange(1, len(self.ranks) + 1)

    @property
    def auc(self) -> float | None:
        """The trapezoidal area under the precision-recall curve, without a point at recall 0."""
        if not self.fact_count:
            return None
        precision = self.true_positive_counts / self.ranks
        previous_precision = (self.true_positive_counts - 1) / np.maximum(self.ranks - 1, 1)
        return float((precision + previous_precision)[self.ranks > 1].sum() / 2 / self.fact_count)

    @property
    def ap(self) -> float | None:
        """The average precision."""
        if not self.fact_count:
            return None
        return float((self.true_positive_counts / self.ranks).sum() / self.fact_count)

    @property
    def f1_scores(self) -> Array:
        """The F1 of the ranking when it is truncated at each of `ranks`."""
        return 2 * self.true_positive_counts / (self.ranks + self.fact_count)

    @property
    def max_f1(self) -> float | None:
        return float(self.f1_scores.max(initial=0)) if self.fact_count else None

    def compute_precision_at(self, cutoff: int) -> float | None:
        """Return the precision of the top `cutoff` candidates, or None if there are fewer."""
        if not 0 < cutoff <= self.candidate_count:
            return None
        return float((self.ranks <= cutoff).sum() / cutoff)

    def compute_cutoff_precisions(self) -> Metrics:
        return {f"p@{cutoff}": self.compute_precision_at(cutoff) for cutoff in PRECISION_CUTOFFS}

    def compute_curve(self) -> tuple[Array, Array]:
        """Return the recall and the precision at each of `ranks`."""
        counts = self.true_positive_counts
        return counts / max(1, self.fact_count), counts / self.ranks


@dataclass(frozen=True)
class LabeledScores:
    """A model's scores for a set of bags, with the gold labels of those bags."""

    relations: Sequence[str]
    scores: Array  # [bags, relations]
    labels: Array  # [bags, relations], boolean
    unscored_counts: Array  # [bags]: gold facts whose relation the model does not predict
    pair_hashes: Array  # [bags]: hashes of the unordered entity pairs

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.from_scores(self.scores, self.labels, int(self.unscored_counts.sum()))

    @property
    def has_fact(self) -> Array:
        """A mask [bags] of the bags that are not NA."""
        return self.labels.any(1) | (self.unscored_counts > 0)

    def select_bags(self, bag_indices: Array) -> Self:
        columns = ("scores", "labels", "unscored_counts", "pair_hashes")
        return replace(self, **{name: getattr(self, name)[bag_indices] for name in columns})


def compute_ranking_metrics(labeled_scores: LabeledScores) -> Metrics:
    """Return the overall metrics and, under "relations", those of each relation with a fact."""
    scores, labels = labeled_scores.scores, labeled_scores.labels
    metrics_by_relation = {}
    for index in np.flatnonzero(labels.any(0)).tolist():
        relation_ranking = Ranking.from_scores(scores[:, index], labels[:, index])
        metrics_by_relation[labeled_scores.relations[index]] = {
            "ap": relation_ranking.ap,
            "max_f1": relation_ranking.max_f1,
            "facts": relation_ranking.fact_count,
        }
    ranking = labeled_scores.ranking
    return {
        "auc": ranking.auc,
        "ap": ranking.ap,
        "max_f1": ranking.max_f1,
        **ranking.compute_cutoff_precisions(),
        "macro_ap": compute_mean(metrics["ap"] for metrics in metrics_by_relation.values()),
        "pairs": len(scores),
        "facts": ranking.fact_count,
        "relations": metrics_by_relation,
    }


def compute_mean(values: Iterable[Any]) -> float | None:
    """Return the mean of `values`, or None if `values` is empty or contains None."""
    values = list(values)
    return None if not values or None in values else float(np.mean(values))
