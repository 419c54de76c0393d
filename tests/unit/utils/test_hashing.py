"""Hashes of strings and pairs."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from factloom.utils.hashing import hash_strings, hash_unordered_pairs


@given(st.lists(st.text(max_size=8), unique=True, max_size=10))
def test_hash_strings_in_batch_equals_individual_hashes(strings):
    hashes = hash_strings(strings).tolist()
    assert hashes == [hash_strings([string])[0] for string in strings]
    assert len(set(hashes)) == len(strings)


def test_hash_unordered_pairs_either_direction_returns_released_value():
    hashes = hash_strings(["Q30", "Q60"])
    assert (
        hash_unordered_pairs(np.array([hashes, hashes[::-1]])).tolist() == [2991598693217050004] * 2
    )
