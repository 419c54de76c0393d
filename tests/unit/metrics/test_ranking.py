"""Tests of the ranking metrics against worked examples and reference definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.metrics.ranking import Ranking, compute_ranking_metrics
from tests.support.scores import EXAMPLE_SCORES


def make_ranking(ranked_labels, unscored_count=0):
    scores = -np.arange(len(ranked_labels))
    return Ranking.from_scores(scores, np.array(ranked_labels, bool), unscored_count)


def test_ranking_worked_example_matches_expected_metrics():
    ranking = make_ranking([1, 0, 1, 0, 0, 1])
    expected = (0.34444, 0.72222, 0.66667)
    assert (ranking.auc, ranking.ap, ranking.max_f1) == pytest.approx(expected, 1e-4)
    assert ranking.compute_cutoff_precisions() == {"p@100": None, "p@200": None, "p@300": None}


@given(st.lists(st.booleans(), min_size=1, max_size=250).filter(any), st.integers(0, 3))
def test_ranking_any_labels_matches_full_curve(labels, unscored_count):
    fact_count, true_positives = sum(labels) + unscored_count, np.cumsum(labels)
    precision = true_positives / np.arange(1, len(labels) + 1)
    recall = true_positives / fact_count
    f1_scores = 2 * precision * recall / (precision + recall + 1e-12)
    ranking = make_ranking(labels, unscored_count)
    assert ranking.auc == pytest.approx(np.trapezoid(precision, recall))
    assert ranking.ap == pytest.approx(precision[np.array(labels)].sum() / fact_count)
    assert ranking.max_f1 == pytest.approx(max(f1_scores))


def test_cutoff_precisions_beyond_candidate_count_are_none():
    precisions = make_ranking([1, 0] * 100).compute_cutoff_precisions()
    assert precisions == {"p@100": 0.5, "p@200": 0.5, "p@300": None}


def test_ap_without_facts_is_none():
    assert make_ranking([0, 0]).ap is None


def test_macro_ap_relation_without_facts_is_excluded():
    metrics = compute_ranking_metrics(EXAMPLE_SCORES)
    ap_by_relation = {name: values["ap"] for name, values in metrics["relations"].items()}
    assert ap_by_relation == pytest.approx({"a": 5 / 6, "b": 1})
    assert metrics["macro_ap"] == pytest.approx(11 / 12)
