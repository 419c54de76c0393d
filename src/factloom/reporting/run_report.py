"""The HTML report of one run."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from factloom.metrics.ranking import LabeledScores
from factloom.model.model import Model
from factloom.reporting.html import write_page
from factloom.reporting.statistics import (
    MAX_FACTS_PER_RELATION,
    compute_reliability_bins,
    count_frequent_names,
    select_top_facts,
)
from factloom.supervision.pairs import PairDataset


def write_run_report(
    path: Path,
    title: str,
    metrics: Mapping[str, Any],
    model: Model,
    labeled_scores: Mapping[str, LabeledScores],
    pairs: PairDataset,
    facts: pa.Table,
    warnings: list[str],
) -> None:
    """Write the report to `path`. `labeled_scores` are the held-out `score` and `probability`,
    `pairs` covers the whole corpus, and `facts` is the run's output."""
    alignment = metrics["alignment"]
    excluded_relations = alignment["relations_left_out"]
    ids = (*alignment["relations"], *excluded_relations)
    names = dict(zip(ids, model.graph.get_relation_names(ids).to_pylist(), strict=True))
    write_page(
        "run.html",
        path,
        title=title,
        metrics=metrics,
        model=model,
        facts=select_top_facts(facts),
        max_facts_per_relation=MAX_FACTS_PER_RELATION,
        curves={name: scores.ranking.compute_curve() for name, scores in labeled_scores.items()},
        reliability={
            name: compute_reliability_bins(scores) for name, scores in labeled_scores.items()
        },
        relations=_build_relation_rows(metrics, facts, names),
        excluded_relations={
            names[relation]: reason for relation, reason in excluded_relations.items()
        },
        warnings=warnings,
        **count_frequent_names(pairs),
    )


def _build_relation_rows(
    metrics: Mapping[str, Any], facts: pa.Table, names: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Return each relation's metrics and fact counts, by descending number of aligned facts."""
    value_counts = facts["relation"].value_counts().to_pylist()
    new_counts = Counter({entry["values"]: entry["counts"] for entry in value_counts})
    default_metrics = {"facts": 0, "ap": None, "max_f1": None}
    relation_metrics = (metrics["documents"] or metrics)["relations"]
    rows = [
        {
            **relation_metrics.get(relation, default_metrics),
            "id": relation,
            "name": names[relation],
            "aligned_count": aligned_count,
            "new_count": new_counts[relation],
        }
        for relation, aligned_count in metrics["alignment"]["relations"].items()
    ]
    return sorted(rows, key=lambda row: -row["aligned_count"])
