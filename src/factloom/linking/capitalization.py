"""Capitalization statistics, which distinguish ordinary words from the words of proper names.

A word's case balance is its count in lower case minus its count capitalized in mid-sentence. It
is positive for an ordinary word and negative for a word of a proper name.
"""

from dataclasses import dataclass

import numpy as np

from factloom.linking.counts import SparseCounter
from factloom.text.tokens import LOWER, UPPER, Tokens
from factloom.utils.arrays import Array


@dataclass(frozen=True)
class CapitalizationCounts:
    word_counts: SparseCounter  # case balances in this corpus, by case-folded hash plus scope
    prior_counts: SparseCounter | None  # those in an earlier corpus, by case-folded hash

    def get_balance(self, word_hashes: Array, scopes: Array) -> Array:
        """Return each word's case balance in its scope, or the prior's if that is stronger."""
        balance = self.word_counts[word_hashes + scopes]
        if self.prior_counts is None:
            return balance
        prior_balance = self.prior_counts[word_hashes]
        return np.where(np.abs(prior_balance) > np.abs(balance), prior_balance, balance)


def count_case_balance(tokens: Tokens, is_explained: Array, scopes: Array) -> SparseCounter:
    """Return the case balances in `tokens`. `scopes` has one entry for each text.

    A capital does not count if its token's position `is_explained`, as at a sentence's start.
    """
    is_lower = (tokens.kind == LOWER) & (tokens.exact_hashes == tokens.folded_hashes)  # not "eBay"
    votes = is_lower.astype(np.int8) - ((tokens.kind == UPPER) & ~is_explained)
    if scopes.any():
        keys = tokens.folded_hashes + np.repeat(scopes, np.diff(tokens.offsets))
    else:
        keys = tokens.folded_hashes[tokens.word_token_indices]
        votes = np.bincount(tokens.word_ids, votes).astype(int)
    return SparseCounter.from_counts(keys[votes != 0], votes[votes != 0])
