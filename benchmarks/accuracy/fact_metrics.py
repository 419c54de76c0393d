"""Metrics of extracted facts, each of which may match several labeled facts."""

from collections.abc import Hashable, Set
from typing import NamedTuple

import numpy as np

from factloom.config.schema import FACT_THRESHOLD


class Prediction(NamedTuple):
    probability: float
    matches: Set[Hashable]  # the labeled facts that it expresses


def compute_fact_metrics(predictions: list[Prediction], gold_count: int) -> dict[str, float]:
    """Return precision, recall and F1 at the default threshold, and the average precision.

    A prediction is wrong if more probable ones already have all its matches.
    """
    predictions = sorted(predictions, key=lambda prediction: -prediction.probability)
    matched, match_counts = set[Hashable](), [0]
    for prediction in predictions:
        matched.update(prediction.matches)
        match_counts.append(len(matched))
    gains = np.diff(match_counts)
    precisions = np.cumsum(gains > 0) / np.arange(1, len(gains) + 1)
    count = sum(prediction.probability >= FACT_THRESHOLD for prediction in predictions)
    precision, recall = (
        float(precisions[count - 1]) if count else 0.0,
        match_counts[count] / gold_count,
    )
    return {
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall) if recall else 0.0,
        "ap": float(precisions @ gains / gold_count),
    }
