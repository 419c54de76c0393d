"""Tests of the metrics under increasing numbers of NA pairs."""

import numpy as np
import pytest

from factloom.errors import FactloomError
from factloom.metrics.noise import evaluate_na_noise, evaluate_na_share
from tests.support.scores import EXAMPLE_SCORES, generate_noisy_scores, make_labeled_scores


def test_na_noise_more_na_pairs_never_raise_precision():
    labeled_scores = generate_noisy_scores()
    metrics = evaluate_na_noise(labeled_scores)
    assert metrics["top"] == round(3.5 * labeled_scores.labels.sum())
    for name in ("p@10%", "p@20%", "p@50%", "max_f1", "ap"):
        assert metrics["75%"][name] >= metrics["85%"][name] >= metrics["95%"][name]
    assert metrics["75%"]["ap"] > metrics["95%"]["ap"] >= labeled_scores.ranking.ap


def test_na_share_too_few_na_pairs_omits_level():
    is_positive = np.arange(70)[:, None] < 10
    metrics = evaluate_na_share(make_labeled_scores(np.where(is_positive, 0.2, 0.9), is_positive))
    assert metrics["75%"]["max_f1"] == pytest.approx(2 * 10 / (40 + 10))
    assert "85%" in metrics and "95%" not in metrics


def test_na_share_without_na_pairs_raises():
    with pytest.raises(FactloomError, match="75% requires 9 NA pairs, but the test set has 0"):
        evaluate_na_share(EXAMPLE_SCORES)
