"""Tests of the NYT10m and NYT-H metrics against worked examples."""

import numpy as np
import pytest

from factloom.metrics.classification import (
    compute_nyt_h_metrics,
    compute_threshold_metrics,
    find_best_threshold,
)
from tests.support.scores import EXAMPLE_SCORES


def test_threshold_metrics_absent_relation_counts_as_zero():
    metrics = compute_threshold_metrics(EXAMPLE_SCORES, 0.5)
    assert (metrics["micro_f1"], metrics["macro_f1"]) == pytest.approx((2 / 3, (0.5 + 1 + 0) / 3))


def test_find_best_threshold_worked_example_reaches_max_f1():
    metrics = compute_threshold_metrics(EXAMPLE_SCORES, find_best_threshold(EXAMPLE_SCORES))
    expected = (0.4, EXAMPLE_SCORES.ranking.max_f1)
    assert (metrics["threshold"], metrics["micro_f1"]) == pytest.approx(expected)


def test_nyt_h_metrics_magt_evaluates_only_distant_label():
    # Annotation → prediction. Relation a: yes → a, yes → NA, no → a. Relation b: yes → a, none → b.
    predicted = np.array([[1, 0], [0, 0], [1, 0], [1, 0], [0, 1]], bool)
    distant_labels = np.array([[1, 0]] * 3 + [[0, 1]] * 2, bool)
    is_confirmed, is_annotated = np.array([[1, 1, 0, 1, 0], [1, 1, 1, 1, 0]], bool)
    metrics = compute_nyt_h_metrics(predicted, distant_labels, is_confirmed, is_annotated)
    assert list(metrics["magt"].values()) == [0.25] * 3
    assert list(metrics["dsgt"].values()) == pytest.approx([5 / 6, 7 / 12, 2 / 3])
