"""Tests of calibration from verdicts, on simulated facts with known truth values."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

import factloom
from factloom.io.verdict_sheets import compute_codes
from factloom.metrics.ranking import Ranking
from factloom.review.calibration import Calibration
from tests.support.calibration import generate_miscalibrated_facts, write_judged_sheets
from tests.support.factories import write_jsonl


def compute_ap(facts, true_codes):
    labels = np.array([code in true_codes for code in compute_codes(facts)])
    return Ranking.from_scores(facts["probability"].to_numpy().astype(np.float32), labels).ap


def test_calibration_verdicts_on_other_facts_improve_ranking(tmp_path):
    facts, true_codes = generate_miscalibrated_facts()
    sheets = write_judged_sheets(facts[:3000], true_codes, tmp_path, 2)
    result = factloom.refit(facts[3000:], sheets, threshold=0, asked_from=facts[:3000])
    assert (result.verdicts, len(result.facts)) == (200, 3000)
    assert compute_ap(result.facts, true_codes) > compute_ap(facts[3000:], true_codes) + 0.1


@pytest.mark.parametrize("target", [0.7, 0.9])
def test_calibration_target_precision_is_reached(tmp_path, target):
    facts, true_codes = generate_miscalibrated_facts()
    sheets = write_judged_sheets(facts, true_codes, tmp_path, 4)
    result = factloom.refit(facts, sheets, precision=target)
    actual = np.mean([code in true_codes for code in compute_codes(result.facts)])
    assert result.precision.estimate == pytest.approx(target, abs=0.005)
    assert result.precision.low - 0.01 < actual < result.precision.high + 0.01
    assert result.precision.high - result.precision.low < 0.12


def test_calibration_inverse_relation_is_learned_from_verdicts(tmp_path):
    facts = [
        {"head": head, "relation": relation, "tail": tail, "score": score, "probability": score}
        for index in range(400)
        for head, relation, tail, score in [
            (f"a{index}", "part of", f"b{index}", 0.95 if index % 2 else 0.01),
            (f"b{index}", "has part", f"a{index}", 0.2),
        ]
    ]
    rows = [fact | {"verdict": bool(index // 2 % 2)} for index, fact in enumerate(facts[:120])]
    sheet = write_jsonl(tmp_path / "sheet.jsonl", rows)
    refitted = factloom.refit(pa.Table.from_pylist(facts), sheet).facts.to_pylist()
    heads = {fact["head"] for fact in refitted if fact["relation"] == "has part"}
    assert heads == {f"b{index}" for index in range(1, 400, 2)}


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(0, 40))
def test_calibration_any_labels_yields_posterior_mode(seed, verdict_count):
    facts, _ = generate_miscalibrated_facts(50, seed)
    labels = np.random.default_rng(seed).integers(2, size=verdict_count).astype(float)
    calibration = Calibration.from_facts(facts, np.arange(verdict_count), labels)
    features = calibration.features.toarray()

    def compute_loss(weights):
        logits = (calibration.prior_logits + features @ weights)[:verdict_count]
        return np.logaddexp(0, logits).sum() - logits @ labels + weights @ weights / 2

    mode = minimize(compute_loss, np.zeros(features.shape[1])).x
    expected = [*labels, *expit(calibration.prior_logits + features @ mode)[verdict_count:]]
    np.testing.assert_allclose(calibration.probability, expected, atol=1e-4)
