"""A comparison's tables: means and standard deviations over seeds, and bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any, Self

import numpy as np

from factloom.experiments.runner import RunResult
from factloom.experiments.variants import flatten_settings
from factloom.metrics.bootstrap import compute_bootstrap_ap, compute_confidence_interval
from factloom.metrics.ranking import compute_mean
from factloom.utils.arrays import Array

HEADLINE_METRICS = ("auc", "ap", "max_f1", "p@100", "p@200", "p@300", "macro_ap")

Rows = list[dict[str, Any]]  # a metric `m` is followed by `m_sd`, or by `m_low` and `m_high`


@dataclass(frozen=True)
class SystemSummary:
    """One model's runs, one per seed. The keys are those of `RunResult.labeled_scores`."""

    records: list[dict[str, Any]]
    curves: dict[str, tuple[Array, Array]]  # recall and precision, of the first seed
    aps: dict[str, list[float | None]]
    bootstrap_aps: dict[str, Array]  # the mean over seeds of each resample's AP

    @classmethod
    def from_results(cls, results: Sequence[RunResult]) -> Self:
        curves, aps, bootstrap_aps = {}, {}, {}
        for name in results[0].labeled_scores:
            seed_scores = [result.labeled_scores[name] for result in results]
            curves[name] = seed_scores[0].ranking.compute_curve()
            aps[name] = [scores.ranking.ap for scores in seed_scores]
            bootstrap_aps[name] = np.mean(list(map(compute_bootstrap_ap, seed_scores)), axis=0)
        return cls([result.record for result in results], curves, aps, bootstrap_aps)

    def get_metrics(self, protocol: str) -> list[dict[str, Any]]:
        """Return the metrics of `protocol` for each seed."""
        return [record["figures"][protocol] for record in self.records]


def build_tables(systems: dict[str, SystemSummary], protocols: Sequence[str]) -> dict[str, Rows]:
    """Return the tables by file name. `table` is the main one."""
    return {
        "table": _build_main_table(systems),
        "relations": _build_relation_table(systems),
        "differences": _build_difference_table(systems),
        **{name: _build_protocol_table(systems, name) for name in protocols if name != "held-out"},
    }


def _build_main_table(systems: dict[str, SystemSummary]) -> Rows:
    """Return each system's headline metrics, and its gain in AP over the first system."""
    baseline, rows = next(iter(systems.values())), []
    for name, system in systems.items():
        samples = [
            {metric: metrics[metric] for metric in HEADLINE_METRICS}
            | {f"{key}_ap": aps[seed] for key, aps in system.aps.items() if key != "test"}
            | _get_all_pairs_metrics(metrics)
            | {"training_seconds": system.records[seed]["seconds"]["training"]}
            for seed, metrics in enumerate(system.get_metrics("held-out"))
        ]
        gain = _compute_ap_gain(system, baseline, "test")
        rows.append({"model": name, "seeds": len(samples), **_aggregate_seeds(samples), **gain})
    return rows


def _build_relation_table(systems: dict[str, SystemSummary]) -> Rows:
    rows = []
    for name, system in systems.items():
        seed_metrics = [metrics["relations"] for metrics in system.get_metrics("held-out")]
        for relation, first_metrics in seed_metrics[0].items():
            samples = [
                {metric: metrics[relation][metric] for metric in ("ap", "max_f1")}
                for metrics in seed_metrics
            ]
            row = {"model": name, "relation": relation, "facts": first_metrics["facts"]}
            rows.append(row | _aggregate_seeds(samples))
    return rows


def _build_difference_table(systems: dict[str, SystemSummary]) -> Rows:
    return [
        {"model": name, "over": baseline, "ranked": key}
        | _compute_ap_gain(systems[name], systems[baseline], key)
        for key in next(iter(systems.values())).aps
        for name, baseline in permutations(systems, 2)
    ]


def _build_protocol_table(systems: dict[str, SystemSummary], protocol: str) -> Rows:
    rows = []
    for name, system in systems.items():
        samples = [dict(flatten_settings(metrics)) for metrics in system.get_metrics(protocol)]
        rows.append({"model": name, **_aggregate_seeds(samples)})
    return rows


def _get_all_pairs_metrics(metrics: dict[str, Any]) -> dict[str, Any]:
    """If train and test overlap, return the metrics that include the overlap, as papers do."""
    if "all_pairs" not in metrics:
        return {}
    all_pairs = {f"all_pairs_{name}": metrics["all_pairs"][name] for name in ("auc", "ap")}
    return {"shared_pairs": metrics["shared_pairs"], **all_pairs}


def _aggregate_seeds(samples: list[dict[str, Any]]) -> dict[str, Any]:
    """Return each metric's mean and sample standard deviation. Integer counts are copied."""
    cells: dict[str, Any] = {}
    for name, first_value in samples[0].items():
        if isinstance(first_value, int):
            cells[name] = first_value
            continue
        values = [sample[name] for sample in samples]
        cells[name] = compute_mean(values)
        has_deviation = len(values) > 1 and cells[name] is not None
        cells[f"{name}_sd"] = float(np.std(values, ddof=1)) if has_deviation else None
    return cells


def _compute_ap_gain(system: SystemSummary, baseline: SystemSummary, key: str) -> dict[str, Any]:
    """Return the difference in mean AP on the scores `key`, with its paired bootstrap interval."""
    ap, baseline_ap = compute_mean(system.aps[key]), compute_mean(baseline.aps[key])
    columns = "ap_gain", "ap_gain_low", "ap_gain_high"
    if ap is None or baseline_ap is None or system is baseline:
        return dict.fromkeys(columns)
    interval = compute_confidence_interval(system.bootstrap_aps[key] - baseline.bootstrap_aps[key])
    return dict(zip(columns, (ap - baseline_ap, *interval), strict=True))
