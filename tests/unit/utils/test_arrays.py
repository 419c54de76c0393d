"""Array operations, compared with their equivalents on Python lists."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from factloom.utils.arrays import (
    RaggedArray,
    argmax_per_segment,
    argsort_columns,
    build_bloom_filter,
    compact_indices,
    compute_offsets,
    factorize_values,
    find_all_matches,
    find_indices,
    query_bloom_filter,
    select_top_k_per_group,
    sort_unique_rows,
    split_by_cost,
)

integer_lists = st.lists(st.integers(0, 6), max_size=20)


def to_lists(ragged):
    return [part.tolist() for part in np.split(ragged.values, ragged.offsets[1:])[:-1]]


@given(st.lists(integer_lists, min_size=1, max_size=6), st.data())
def test_ragged_array_row_operations_match_lists(rows, data):
    values = np.array([value for row in rows for value in row], int)
    ragged = RaggedArray(compute_offsets(np.array([len(row) for row in rows])), values)
    indices = data.draw(st.lists(st.integers(-1, len(rows) - 1)))
    assert to_lists(ragged[np.array(indices, int)]) == [rows[i] if i >= 0 else [] for i in indices]
    assert to_lists(ragged.filter_values(values > 2)) == [
        [value for value in row if value > 2] for row in rows
    ]
    assert to_lists(ragged.truncate_rows(2)) == [row[:2] for row in rows]


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 5, 2**20, 2**40, -1])] * 3), max_size=6))
def test_sort_unique_rows_any_bit_width_matches_sorted_set(rows):
    result = sort_unique_rows(np.array(rows, int).reshape(-1, 3))
    assert list(map(tuple, result.tolist())) == sorted(set(rows))


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2**20, 2**40, 2**62, -1])] * 3), max_size=8))
def test_argsort_columns_any_bit_width_is_stable(rows):
    order = argsort_columns(*np.array(rows, int).reshape(-1, 3).T)
    assert order.tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@given(integer_lists)
def test_factorize_values_any_input_returns_first_indices_and_inverse(values):
    first_indices, inverse = factorize_values(np.array(values, int))
    assert first_indices.tolist() == [values.index(value) for value in sorted(set(values))]
    assert [values[i] for i in first_indices[inverse]] == values


@given(st.lists(st.integers(-(2**63), 2**63 - 1)))
def test_bloom_filter_inserted_keys_are_all_found(keys):
    keys = np.array(keys, np.int64)
    assert query_bloom_filter(build_bloom_filter(keys), keys).tolist() == list(range(len(keys)))


def test_bloom_filter_absent_keys_are_mostly_rejected():
    keys = np.arange(0, 20_000, 2)
    assert len(query_bloom_filter(build_bloom_filter(keys), keys + 1)) < 0.1 * len(keys)


@given(integer_lists, integer_lists)
def test_find_all_matches_duplicate_keys_equals_inner_join(keys, queries):
    keys.sort()
    matches = find_all_matches(np.array(keys, int), np.array(queries, int))
    expected = [
        (i, j) for i, query in enumerate(queries) for j, key in enumerate(keys) if query == key
    ]
    assert list(zip(*matches, strict=True)) == expected


def test_find_indices_many_keys_keeps_query_order_and_shape():
    queries = np.random.default_rng(0).integers(50_000, size=(100, 2))
    expected = np.where((queries % 2 == 0) & (queries < 40_000), queries // 2, -1)
    assert np.array_equal(find_indices(np.arange(0, 40_000, 2), queries), expected)


@given(integer_lists, st.integers(1, 10))
def test_split_by_cost_any_costs_covers_input_within_budget(costs, budget):
    parts = [costs[part] for part in split_by_cost(np.array(costs, int), budget)]
    assert [cost for part in parts for cost in part] == costs
    assert all(sum(part) <= budget or len(part) == 1 for part in parts)


def test_select_top_k_per_group_ties_keep_input_order():
    groups, scores = np.array([1, 0, 1, 1, 0]), np.array([5, 2, 7, 5, 3])
    assert select_top_k_per_group(groups, scores, 2).tolist() == [4, 1, 2, 0]


@given(integer_lists)
def test_compact_indices_any_values_preserves_order(values):
    unique, inverse = compact_indices(np.array(values, int), 7)
    assert unique.tolist() == sorted(set(values)) and unique[inverse].tolist() == values


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-2, 2))))
def test_argmax_per_segment_ties_returns_first_maximum(rows):
    groups, scores = np.array(sorted(rows, key=lambda row: row[0]), int).reshape(-1, 2).T
    assert (
        argmax_per_segment(groups, scores).tolist()
        == select_top_k_per_group(groups, scores, 1).tolist()
    )
