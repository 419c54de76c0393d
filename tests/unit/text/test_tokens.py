"""Vectorized tokenization."""

import unicodedata

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from factloom.text.tokens import Tokens
from factloom.utils.hashing import hash_strings


@given(st.lists(st.text(st.sampled_from("aÉe\u0301\u0323İ北 😀\n-"), max_size=8), max_size=3))
def test_tokens_any_script_hash_their_composed_words(texts):
    tokens = Tokens.from_texts(texts)
    words = [tokens.text[start:end] for start, end in zip(tokens.start, tokens.end, strict=True)]
    assert "".join(words) == "".join("".join(texts).split())
    assert tokens.slice_text(tokens.start, tokens.end).to_pylist() == words
    composed = [unicodedata.normalize("NFC", word) for word in words]
    assert np.array_equal(tokens.exact_hashes, hash_strings(composed))
    assert np.array_equal(
        tokens.folded_hashes, hash_strings(list(map(tokens.get_folded_word, range(len(words)))))
    )
