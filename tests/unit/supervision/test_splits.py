"""Assignment of pairs to splits."""

from hypothesis import given
from hypothesis import strategies as st

from factloom.supervision.splits import assign_splits
from factloom.utils.hashing import hash_unordered_pairs
from tests.support.factories import hash_pairs
from tests.support.linking import CONFIG


@given(st.text(min_size=1), st.text(min_size=1))
def test_assign_splits_pair_and_reverse_get_same_split(head, tail):
    forward, backward = assign_splits(
        hash_unordered_pairs(hash_pairs((head, tail), (tail, head))), CONFIG
    )
    assert forward == backward
