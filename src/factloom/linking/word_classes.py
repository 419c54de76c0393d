"""Classification of capitalized words by how often the corpus writes them in lower case."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from factloom.linking.batch_tokens import BatchTokens
from factloom.linking.classifier import SparseClassifier, combine_features, stack_features
from factloom.linking.counts import SparseCounter
from factloom.linking.detection import CAPITALIZED_NOUN_LANGUAGES
from factloom.text.morphology import load_morphology
from factloom.text.tokens import DIGIT, LOWER, UPPER, Tokens
from factloom.utils.arrays import Array, factorize_values, lookup_values

# The classes from PROPER to FUNCTION are capitalized words, by rising fraction of lower-case uses.
OTHER, NUMBER, LETTER, ACRONYM, PROPER, MIXED, ORDINARY, FUNCTION = range(8)
LOWER_CASE_FRACTIONS = [0.1, 0.5, 0.95]  # the boundaries between those classes
MAX_RARE_COUNT = 10
GERMAN_DETERMINERS = Tokens.from_texts(
    [
        "der die das des dem den am im vom zum zur beim als",
        *(
            stem + ending
            for stem in ("ein", "kein", "sein", "ihr", "dies", "jed", "all", "viel", "einig")
            for ending in ("", "e", "em", "en", "er", "es")
        ),
    ]
).folded_hashes


@dataclass(frozen=True)
class WordClassifier:
    word_hashes: Array  # sorted and case-folded
    case_counts: Array  # [words, 2]: in lower case, and capitalized in mid-sentence
    initial_classifier: SparseClassifier  # whether an unseen word that opens a sentence is proper

    @classmethod
    def fit(cls, text: BatchTokens, language: str) -> Self:
        tokens, votes = text.tokens, _compute_case_votes(text, language)
        word_counts = np.column_stack([np.bincount(tokens.word_ids, vote) for vote in votes.T])
        counter = SparseCounter.from_counts(
            tokens.folded_hashes[tokens.word_token_indices], word_counts.astype(np.int64)
        )
        # The rare words, whose case is known from their other uses, resemble the unseen ones.
        initials = np.flatnonzero(text.is_initial & (tokens.kind == UPPER))
        counts = counter[tokens.folded_hashes[initials]]
        totals = counts.sum(1, keepdims=True)
        is_rare = ((totals > 0) & (totals <= MAX_RARE_COUNT)).ravel()
        classifier = SparseClassifier.fit(
            _extract_features(text, initials[is_rare]),
            counts[is_rare] / totals[is_rare],
            _get_prior_logits(text, initials[is_rare]),
        )
        return cls(counter.keys, counter.counts.astype(np.int32), classifier)

    def classify_tokens(self, text: BatchTokens, language: str) -> Array:
        """Return each token's class. A rare word's uses in its own document count too."""
        tokens = text.tokens
        word_hashes = tokens.folded_hashes[tokens.word_token_indices]
        word_counts = lookup_values(self.word_hashes, self.case_counts, word_hashes, 0)
        capitals = np.flatnonzero(tokens.kind == UPPER)
        rare = np.flatnonzero((word_counts.sum(1) <= MAX_RARE_COUNT)[tokens.word_ids])

        def compute_keys(indices: Array) -> Array:
            return combine_features(text.get_documents(indices), tokens.folded_hashes[indices])

        votes = _compute_case_votes(text, language)[rare].astype(np.int64)
        local_counts = SparseCounter.from_counts(compute_keys(rare), votes)[compute_keys(capitals)]
        counts = (word_counts[tokens.word_ids[capitals]] + local_counts).astype(float)
        is_unseen = ~counts.any(1)
        unseen = capitals[is_unseen]
        logits = self.initial_classifier.compute_logits(_extract_features(text, unseen))
        is_proper = special.softmax(logits + _get_prior_logits(text, unseen), 1)[:, 1] > 0.5
        counts[is_unseen] = np.column_stack([~is_proper, is_proper])
        # The added count keeps a word with few uses out of FUNCTION.
        fractions = counts[:, 0] / (counts.sum(1) + 0.5)

        classes = np.where(tokens.kind == DIGIT, NUMBER, OTHER).astype(np.int8)
        classes[capitals] = PROPER + np.searchsorted(LOWER_CASE_FRACTIONS, fractions)
        classes[unseen[_is_common_word(text, unseen, language)]] = FUNCTION
        classes[tokens.is_abbreviation & ~np.isin(classes, [NUMBER, ORDINARY, FUNCTION])] = ACRONYM
        classes[(tokens.kind == UPPER) & (tokens.end - tokens.start == 1)] = LETTER
        if capitalizes_nouns(language):
            classes[classes > PROPER] = OTHER
        return classes


def capitalizes_nouns(language: str) -> bool:
    return language in CAPITALIZED_NOUN_LANGUAGES


def _is_common_word(text: BatchTokens, indices: Array, language: str) -> Array:
    """Return whether the dictionary of `language` lists each token in lower case only."""
    is_listed = load_morphology(language).is_in_dictionary
    first_indices, inverse = factorize_values(text.tokens.word_ids[indices])
    words = map(text.tokens.get_folded_word, indices[first_indices])
    return np.array([is_listed(word) and not is_listed(word.title()) for word in words], bool)[
        inverse
    ]


def _compute_case_votes(text: BatchTokens, language: str) -> Array:
    """Return masks [tokens, 2] of the lower-case words, and of the capitalized in mid-sentence.

    If `language` capitalizes nouns, a word after a determiner counts as lower case.
    """
    tokens = text.tokens
    is_lower = tokens.kind == LOWER
    is_capitalized = (tokens.kind == UPPER) & ~text.is_initial & ~text.is_headline[text.sentences]
    if capitalizes_nouns(language):
        is_determiner = np.isin(tokens.folded_hashes, GERMAN_DETERMINERS)
        is_noun = tokens.shift_mask(is_determiner, -1)
        is_noun |= tokens.shift_mask(is_noun & is_lower, -1)  # after an adjective
        is_lower, is_capitalized = is_lower | is_noun | is_determiner, is_capitalized & ~is_noun
    return np.column_stack([is_lower, is_capitalized])


def _get_prior_logits(text: BatchTokens, indices: Array) -> Array:
    """Without training data, a word is proper if the next word is capitalized too."""
    is_followed = text.get_neighbors(text.tokens.kind.astype(np.uint64), indices, 1) == UPPER
    return np.column_stack([~is_followed, is_followed]).astype(np.float32)


def _extract_features(text: BatchTokens, indices: Array) -> Array:
    tokens = text.tokens
    following = [text.get_neighbors(tokens.folded_hashes, indices, step) for step in (1, 2)]
    return stack_features(
        [
            *(text.hash_suffixes(indices, length) for length in (1, 2, 3)),
            text.get_neighbors(tokens.kind.astype(np.uint64), indices, 1),
            following[0],
            combine_features(*following),
        ]
    )
