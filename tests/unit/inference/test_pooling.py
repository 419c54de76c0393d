import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from factloom.inference.document.pooling import pool_observations

observation_lists = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 7), st.integers(0, 20), st.integers(-3, 5)),
    min_size=1,
    max_size=30,
    unique_by=lambda row: row[2],
)


def pool_rows(rows, threshold=0, independent=False):
    """Each of `rows` is a pair, a document, a passage and a logit."""
    pairs, documents, passages, logits = zip(*rows, strict=True)
    evidence = [
        {"document": str(document), "sentence": str(passage)}
        for document, passage in zip(documents, passages, strict=True)
    ]
    columns = {"pair_hash": pairs, "relation": [0] * len(rows), "evidence": evidence}
    table = pa.table(columns | {"logit": logits, "score_logit": logits})
    return pool_observations(table, threshold, independent).to_pylist()


def test_pool_observations_odds_of_documents_add_up_by_rank():
    [fact] = pool_rows([(0, 1, "a", 0), (0, 2, "b", 0), (0, 2, "c", -1), (0, 3, "a", 0)])
    assert fact["probability"] == pytest.approx(1.5 / 2.5)
    assert [evidence["sentence"] for evidence in fact["evidence"]] == ["a", "b", "c"]


def test_pool_observations_independent_documents_keep_equal_passages():
    facts = pool_rows([(0, 1, "a", 1), (0, 2, "a", 1)], independent=True)
    assert [fact["probability"] for fact in facts] == pytest.approx([expit(1)] * 2)


@given(observation_lists)
def test_pool_observations_probability_is_bounded_and_ignores_order(rows):
    probabilities = [fact["probability"] for fact in pool_rows(rows)]
    assert [fact["probability"] for fact in pool_rows(rows[::-1])] == pytest.approx(probabilities)
    for pair, probability in zip(sorted({row[0] for row in rows}), probabilities, strict=True):
        best_logit = max(row[3] for row in rows if row[0] == pair)
        assert expit(best_logit) - 1e-9 <= probability <= expit(best_logit + 1)
