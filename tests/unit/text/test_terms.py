"""Normalization of texts to terms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.text.repair import RepairedText
from factloom.text.terms import Terms
from factloom.text.tokens import Tokens

FRAGMENTS = [
    *"aB1 .,-'s\n\t\xad\u200b\u0301ﬂα½²北😀İ",
    "&amp;",
    "&#10;",
    "U.K.",
    "Ã¼",
    "lithium",
    "Inc",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)


def build_terms(*texts):
    return Terms.from_tokens(Tokens.from_texts(texts), "en", np.empty(0, np.uint64))


@given(st.lists(TEXTS, max_size=3))
def test_terms_any_texts_have_ordered_offsets_within_their_text(texts):
    terms, tokens = build_terms(*texts), Tokens.from_texts(texts)
    text_indices = np.repeat(np.arange(len(texts)), np.diff(terms.offsets))
    assert (np.diff(terms.start) >= 0).all() and (terms.start < terms.end).all()
    assert (tokens.text_starts[text_indices] <= terms.start).all()
    assert (terms.end < tokens.text_starts[text_indices + 1]).all()
    assert (tokens.start[terms.first_tokens] <= terms.start).all()


@given(st.lists(TEXTS, max_size=3))
def test_terms_batch_equals_its_separate_texts(texts):
    expected = [key for text in texts for key in build_terms(text).keys.tolist()]
    assert build_terms(*texts).keys.tolist() == expected


@pytest.mark.parametrize(
    ("first", "second"), [("IL-16", "IL-1 6"), ("йод", "иод"), ("Acme™", "Acme TM")]
)
def test_terms_different_words_have_different_keys(first, second):
    assert build_terms(first).keys.tolist() != build_terms(second).keys.tolist()


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join), max_size=3))
def test_apply_edits_any_repair_equals_tokenizing_the_repaired_text(texts):
    original = Tokens.from_texts(texts)
    repair = RepairedText.from_text(original.text, original.text_starts, lambda _: True)
    tokens = original.apply_edits(repair.text, repair.original_ranges, repair.repaired_ranges)
    expected = Tokens.from_texts([repair.text[:-1]])
    for column in ("start", "end", "kind", "exact_hashes", "offsets"):
        assert getattr(tokens, column).tolist() == getattr(expected, column).tolist()
