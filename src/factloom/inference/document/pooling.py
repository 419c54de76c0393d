"""Pooling: from the observations of many documents to one row for each fact."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit

from factloom.inference.facts import MAX_EVIDENCE
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    argsort_columns,
    compute_segment_positions,
    factorize_values,
    mark_run_starts,
)

MAX_POOLED_DOCUMENTS = 5


def pool_observations(
    observations: pa.Table, threshold: float, independent: bool = False
) -> pa.Table:
    """Return the facts from `threshold`, each with its `probability`, `score` and best evidence.

    A document counts once, by its best passage, and so do copies of one passage. The odds of the
    best documents add up, each divided by its rank. With `independent`, no document is pooled.
    """
    evidence = observations["evidence"].combine_chunks()
    documents, passages = (_encode_strings(evidence.field(x)) for x in ("document", "sentence"))
    pair_ids = factorize_values(observations["pair_hash"].to_numpy())[1]
    keys = pair_ids, observations["relation"].to_numpy(), documents * independent
    logits = observations["logit"].to_numpy().astype(float)
    order = np.argsort(-logits, kind="stable")
    order = order[argsort_columns(*(key[order] for key in keys))]
    fact_ids = np.cumsum(mark_run_starts(*(key[order] for key in keys))) - 1

    is_distinct = _mark_first_values(fact_ids, passages[order])
    order, fact_ids = order[is_distinct], fact_ids[is_distinct]
    is_best = _mark_first_values(fact_ids, documents[order])
    ranks = 1 + compute_segment_positions(fact_ids[is_best])
    odds = np.exp(logits[order[is_best]]) / ranks * (ranks <= MAX_POOLED_DOCUMENTS)
    total_odds = np.bincount(fact_ids[is_best], odds)
    probabilities = total_odds / (1 + total_odds)

    selected = np.flatnonzero(probabilities >= threshold)
    rows = RaggedArray.from_row_ids(fact_ids, order, 0)[selected].truncate_rows(MAX_EVIDENCE)
    facts = observations.drop_columns("evidence").take(rows.values[rows.offsets[:-1]])
    columns = {
        "score": expit(facts["score_logit"].to_numpy().astype(float)),
        "probability": probabilities[selected],
        "evidence": pa.ListArray.from_arrays(rows.offsets, evidence.take(rows.values)),
    }
    return pa.table(dict(zip(facts.column_names, facts.columns, strict=True)) | columns)


def _encode_strings(strings: pa.Array) -> Array:
    return pc.dictionary_encode(strings).indices.to_numpy().astype(np.int64)


def _mark_first_values(group_ids: Array, values: Array) -> Array:
    """Return a mask of the first occurrence of each of `values` in each group."""
    is_first = np.zeros(len(values), bool)
    is_first[factorize_values(group_ids << 32 | values)[0]] = True
    return is_first
