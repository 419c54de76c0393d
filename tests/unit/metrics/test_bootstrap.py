"""Tests of the paired bootstrap."""

import numpy as np
import pytest

from factloom.metrics.bootstrap import compute_bootstrap_ap, compute_confidence_interval
from tests.support.scores import generate_noisy_scores


def compute_gain_interval(system, baseline):
    gains = compute_bootstrap_ap(system) - compute_bootstrap_ap(baseline)
    return compute_confidence_interval(gains)


def test_bootstrap_ap_each_resample_equals_ap_of_repeated_pairs():
    labeled_scores = generate_noisy_scores()
    resamples = np.random.default_rng(0).integers(600, size=(3, 600))
    expected = [labeled_scores.select_bags(resample).ranking.ap for resample in resamples]
    assert compute_bootstrap_ap(labeled_scores, 3) == pytest.approx(expected, abs=0.02)


def test_confidence_interval_better_system_excludes_zero():
    baseline, system = generate_noisy_scores(), generate_noisy_scores(separation=2.5)
    low, high = compute_gain_interval(system, baseline)
    assert 0 < low < system.ranking.ap - baseline.ranking.ap < high


def test_confidence_interval_identical_systems_is_zero():
    assert compute_gain_interval(generate_noisy_scores(), generate_noisy_scores()) == (0, 0)
