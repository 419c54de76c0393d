"""The gain from verdicts, simulated from one half of human-dev and measured on the other."""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import factloom
from benchmarks.measurement import Row, print_table
from factloom.io.datasets.splits import read_bags
from factloom.io.results import write_results
from factloom.io.verdict_sheets import TRIPLE, compute_fact_code
from factloom.metrics.ranking import Ranking
from factloom.review.state import CandidatePool
from factloom.utils.hashing import hash_entity_ids, hash_to_uniform, hash_unordered_pairs

SHEET_SIZE = 100
REPORTED_VERDICT_COUNTS = 200, 500
MIN_PROBABILITY = 0.01  # less probable facts count as missed
TARGET_PRECISION = 0.8


def measure_verdicts(data: Path, model: Path, /, *, splits: int = 20) -> None:
    """Measure AP after simulated verdicts, and the coverage of the precision interval.

    Parameters
    ----------
    data
        The directory with redocred/.
    model
        A model trained with --hold-out DATA/redocred/human-dev.jsonl.gz.
    splits
        The number of random splits of the pairs into two halves.
    """
    logging.getLogger("factloom").setLevel(logging.ERROR)  # the sheets have no sentences
    path = data / "redocred/human-dev.jsonl.gz"
    relations = (data / "redocred/annotated.txt").read_text().split()
    facts = factloom.predict(model, path, threshold=MIN_PROBABILITY)
    facts = facts.filter(pc.is_in(facts["relation"], pa.array(relations)))
    gold = _read_gold_facts(path, relations)
    with tempfile.TemporaryDirectory() as directory:
        rows = [_simulate_verdicts(facts, gold, seed, Path(directory)) for seed in range(splits)]
    means = {key: np.mean([row[key] for row in rows]).item() for key in rows[0]}
    print_table([*rows, means | {"split": "mean"}])
    covered_count = sum(row["low"] <= row["true_precision"] <= row["high"] for row in rows)
    print(f"The interval contained the true precision in {covered_count} of {splits} splits.")
    print(f"After one verdict, at least {_measure_retention(facts):.1%} of the export remains.")


def _read_gold_facts(path: Path, relations: list[str]) -> pa.Table:
    bags = read_bags(path).reindex_labels(tuple(relations))
    heads, tails = map(bags.entities["id"].take, bags.pairs[bags.labels.row_ids].T)
    return pa.table([heads, pa.array(relations).take(bags.labels.values), tails], TRIPLE)


def _compute_codes(facts: pa.Table) -> list[str]:
    return list(map(compute_fact_code, *(facts[column].to_pylist() for column in TRIPLE)))


def _is_in_judged_half(facts: pa.Table, seed: int) -> np.ndarray:
    pairs = np.column_stack([hash_entity_ids(facts[side].to_pylist()) for side in ("head", "tail")])
    return hash_to_uniform(hash_unordered_pairs(pairs), f"halves {seed}") < 0.5


def _compute_ap(facts: pa.Table, gold_codes: set[str]) -> float:
    """Return the AP of `facts`, in which a gold fact that they lack counts as missed."""
    is_true = np.array([code in gold_codes for code in _compute_codes(facts)])
    probabilities = facts["probability"].to_numpy().astype(np.float32)
    ranking = Ranking.from_scores(probabilities[:, None], is_true[:, None])
    return ranking.ap * is_true.sum() / len(gold_codes)


def _simulate_verdicts(facts: pa.Table, gold: pa.Table, seed: int, directory: Path) -> Row:
    is_judged = _is_in_judged_half(facts, seed)
    judged, held_out = facts.filter(is_judged), facts.filter(~is_judged)
    gold_codes = set(_compute_codes(gold))
    held_out_codes = set(_compute_codes(gold.filter(~_is_in_judged_half(gold, seed))))
    row, sheets = {"split": seed, "ap": _compute_ap(held_out, held_out_codes)}, []
    for count in range(SHEET_SIZE, max(REPORTED_VERDICT_COUNTS) + 1, SHEET_SIZE):
        codes = factloom.ask(judged, count=SHEET_SIZE, verdicts=sheets, seed=seed)["fact"]
        verdicts = [code in gold_codes for code in codes.to_pylist()]
        sheets.append(directory / f"{count}.csv")
        write_results(pa.table({"fact": codes, "verdict": verdicts}), sheets[-1])
        if count in REPORTED_VERDICT_COUNTS:
            refitted = factloom.refit(held_out, sheets, threshold=0, asked_from=judged).facts
            row[f"ap_after_{count}"] = _compute_ap(refitted, held_out_codes)
    result = factloom.refit(held_out, sheets, precision=TARGET_PRECISION, asked_from=judged)
    if result.precision is None:
        sys.exit(f"No list of the model's facts has an estimated precision of {TARGET_PRECISION}.")
    is_true = [code in gold_codes for code in _compute_codes(result.facts)]
    return row | {
        "facts_at_80": len(result.facts),
        "low": result.precision.low,
        "high": result.precision.high,
        "true_precision": np.mean(is_true).item(),
    }


def _measure_retention(facts: pa.Table) -> float:
    """Return the smallest fraction of the default export that remains after a first verdict of
    either kind, on one of the 20 best facts or of about 60 across the ranking."""
    pool = CandidatePool(facts)
    initial_state = pool.apply_verdicts({}, {})
    exported_rows, order = initial_state.select_rows(0.5), initial_state.order
    codes = [pool.codes[row] for row in (*order[:20], *order[:: len(order) // 60])]
    states = (
        pool.apply_verdicts({code: verdict}, {code: "drawn"})
        for code in codes
        for verdict in (True, False)
    )
    return min(np.isin(exported_rows, state.select_rows(0.5)).mean() for state in states)
