"""The lazy parallel map over threads."""

import threading
from contextvars import ContextVar

import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.utils.threads import map_in_threads


@given(st.integers(0, 12), st.integers(1, 4))
def test_map_in_threads_keeps_order_and_bounds_prefetching(item_count, thread_count):
    consumer_ids, results = [], []

    def generate_items():
        for item in range(item_count):
            consumer_ids.append(threading.get_ident())
            yield item

    for result in map_in_threads(str, generate_items(), thread_count):
        results.append(result)
        assert len(consumer_ids) <= len(results) + thread_count
    assert results == list(map(str, range(item_count)))
    assert consumer_ids == [threading.get_ident()] * item_count


def test_map_in_threads_propagates_an_error_and_joins_its_threads():
    thread_count = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(lambda divisor: 1 / divisor, [2, 1, 0, 1, 2, 3], 3))
    assert threading.active_count() == thread_count


def test_map_in_threads_copies_the_context_of_the_caller():
    (setting := ContextVar("setting", default="unset")).set("set")
    assert list(map_in_threads(lambda _: setting.get(), "ab", 2)) == ["set", "set"]
