"""Tests of the bounds on how far verdicts move the unjudged facts."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from factloom.review.state import CandidatePool


def generate_pool(seed):
    """Return a pool like a small run's: a third exceeds the threshold, the top facts by far."""
    rng, ids = np.random.default_rng(seed), list(map(str, range(600)))
    logits = rng.normal(-1, 2.5, len(ids))
    scores = expit(logits + rng.normal(0, 2, len(ids)))
    columns = [ids, rng.choice(list("abcd"), len(ids)).tolist(), ids[::-1], scores, expit(logits)]
    return CandidatePool(pa.table(columns, ["head", "relation", "tail", "score", "probability"]))


def select_rows(pool, verdicts, origin):
    return set(pool.apply_verdicts(verdicts, dict.fromkeys(verdicts, origin)).select_rows(0.5))


@given(
    seed=st.integers(0, 1000),
    earlier_count=st.sampled_from([0, 0, 5, 30, 100]),
    rank=st.sampled_from([0, 1, 100, -1]),
    accepted=st.booleans(),
    origin=st.sampled_from(["drawn", "picked", "unknown"]),
)
def test_apply_verdicts_one_more_verdict_changes_few_rows(
    seed, earlier_count, rank, accepted, origin
):
    pool, rng = generate_pool(seed), np.random.default_rng(seed)
    prior = pool.apply_verdicts({}, {})
    rows = prior.sample_queries(earlier_count, seed)
    verdicts = {pool.codes[row]: bool(rng.random() < prior.probability[row]) for row in rows}
    before = select_rows(pool, verdicts, origin)
    after = select_rows(pool, verdicts | {pool.codes[prior.order[rank]]: accepted}, origin)
    assert len(before ^ after) < (0.15 if earlier_count else 0.05) * len(before)


@pytest.mark.parametrize("accepted", [True, False])
def test_apply_verdicts_one_sided_picks_change_few_other_rows(accepted):
    pool = generate_pool(0)
    before = select_rows(pool, {}, "picked")
    picked_rows = sorted(before)[:50]
    after = select_rows(pool, {pool.codes[row]: accepted for row in picked_rows}, "picked")
    assert len((before ^ after) - set(picked_rows)) < 0.1 * len(before)
