"""Simulated facts with known truth values, for the tests of calibration."""

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit

import factloom
from factloom.io.verdict_sheets import compute_codes
from tests.support.factories import write_jsonl

LOGIT_BIASES = {"underconfident": -2.5, "calibrated": 0, "overconfident": 2.5}  # by relation


def generate_miscalibrated_facts(count=6000, seed=0):
    """Return a table of facts whose logits have `LOGIT_BIASES`, and the codes of the true ones."""
    rng = np.random.default_rng(seed)
    true_probability = expit(rng.normal(-1, 2.5, count))
    relation_ids = rng.integers(len(LOGIT_BIASES), size=count)
    predicted = expit(logit(true_probability) + np.array([*LOGIT_BIASES.values()])[relation_ids])
    columns = {
        "head": [f"=h{index}" for index in range(count)],
        "relation": np.array([*LOGIT_BIASES])[relation_ids].tolist(),
        "tail": [f"00{index}" for index in range(count)],
        "score": predicted,
        "probability": predicted,
    }
    facts = pa.table(columns)
    is_true = rng.random(count) < true_probability
    return facts, set(np.array(compute_codes(facts))[is_true].tolist())


def write_judged_sheets(facts, true_codes, directory, round_count):
    """Answer `round_count` rounds of `ask` correctly, and return the paths of the sheets."""
    paths = []
    for index in range(round_count):
        codes = factloom.ask(facts, count=100, verdicts=paths)["fact"].to_pylist()
        rows = [{"fact": code, "verdict": "yes" if code in true_codes else "no"} for code in codes]
        paths.append(write_jsonl(directory / f"{index}.jsonl", rows))
    return paths
