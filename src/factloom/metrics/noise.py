"""Robustness to noise (ER-HG's Table 4): fixed facts among increasing numbers of NA pairs."""

import numpy as np

from factloom.errors import FactloomError
from factloom.metrics.ranking import LabeledScores, Metrics, Ranking, compute_mean
from factloom.utils.arrays import Array
from factloom.utils.hashing import hash_to_uniform
from factloom.utils.progress import log

NA_PERCENTAGES = (75, 85, 95)
SAMPLE_COUNT = 5
MAX_TOP_COUNT = 20_000  # the length of the ranked list in the paper
TOP_COUNT_PER_FACT = 3.5  # scales that length down for a test set with fewer facts
F1_THRESHOLD = 0.1


def evaluate_na_noise(labeled_scores: LabeledScores) -> Metrics:
    """Evaluate with each of `NA_PERCENTAGES` of the NA pairs kept, as the authors' code does."""
    na_count = (~labeled_scores.has_fact).sum()
    na_counts = {percent: round(na_count * percent / 100) for percent in NA_PERCENTAGES}
    return _evaluate_noise_levels(labeled_scores, na_counts)


def evaluate_na_share(labeled_scores: LabeledScores) -> Metrics:
    """Evaluate with NA pairs making up each of `NA_PERCENTAGES` of all pairs, where possible."""
    return _evaluate_noise_levels(labeled_scores, count_na_pairs_by_share(labeled_scores.has_fact))


def count_na_pairs_by_share(has_fact: Array) -> dict[int, int]:
    """Return the number of NA pairs that each percentage requires, given the mask `has_fact`.

    A percentage with too few NA pairs is omitted. Raises FactloomError if all of them are.
    """
    positive_count, na_count = has_fact.sum(), (~has_fact).sum()
    required = {
        percent: round(positive_count * percent / (100 - percent)) for percent in NA_PERCENTAGES
    }
    if infeasible := [percent for percent, count in required.items() if count > na_count]:
        message = (
            f"An NA fraction of {infeasible[0]}% requires {required[infeasible[0]]} NA pairs, "
            f"but the test set has {na_count}"
        )
        if len(infeasible) == len(required):
            raise FactloomError(f"{message}. Use the protocol na-noise.")
        log.warning("%s, so its metrics are omitted", message)
    return {percent: count for percent, count in required.items() if percent not in infeasible}


def _evaluate_noise_levels(labeled_scores: LabeledScores, na_counts: dict[int, int]) -> Metrics:
    """Return the metrics for each percentage in `na_counts`, averaged over samples of NA pairs.

    Within one sample the levels are nested: each contains the NA pairs of the lower levels.
    """
    order = np.argsort(-labeled_scores.scores.ravel(), kind="stable")
    bag_indices = order // labeled_scores.scores.shape[1]
    scores, labels = labeled_scores.scores.ravel()[order], labeled_scores.labels.ravel()[order]
    fact_count, has_fact = labeled_scores.ranking.fact_count, labeled_scores.has_fact
    top_count = min(MAX_TOP_COUNT, round(TOP_COUNT_PER_FACT * fact_count))
    metrics_by_level = {}
    for percent, na_count in na_counts.items():
        samples = []
        for sample_index in range(SAMPLE_COUNT):
            random_keys = hash_to_uniform(labeled_scores.pair_hashes, f"noise {sample_index}")
            bag_ranks = np.where(has_fact, -1, random_keys).argsort(kind="stable").argsort()
            mask = (bag_ranks < has_fact.sum() + na_count)[bag_indices]
            samples.append(_compute_metrics(scores[mask], labels[mask], fact_count, top_count))
        metrics_by_level[f"{percent}%"] = {
            name: compute_mean(sample[name] for sample in samples) for name in samples[0]
        }
    return {**metrics_by_level, "top": top_count}


def _compute_metrics(scores: Array, labels: Array, fact_count: int, top_count: int) -> Metrics:
    """Return the metrics of one sample, whose `scores` and `labels` are sorted by score."""
    ranking = Ranking(np.flatnonzero(labels) + 1, len(labels), fact_count)
    predicted, gold = scores[:top_count] > F1_THRESHOLD, labels[:top_count]
    f1 = float(2 * (predicted & gold).sum() / max(1, predicted.sum() + gold.sum()))
    precisions = {
        f"p@{percent}%": ranking.compute_precision_at(top_count * percent // 100)
        for percent in (10, 20, 50)
    }
    return {
        **precisions,
        "f1_within_top": f1 if fact_count else None,
        "max_f1": ranking.max_f1,
        "ap": ranking.ap,
    }
