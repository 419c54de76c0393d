"""Detection of proper names, with boundaries that are learned from the dictionary's links.

An anchor is a capitalized word or a number. A junction is two consecutive anchors of a sentence,
with the gap of up to `MAX_GAP` tokens between them. A name is a chain of joined anchors. The
junctions inside a link are examples of joining, and those at its edges are examples of splitting.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from factloom.linking import english
from factloom.linking.batch_tokens import BOUNDARY, BatchTokens
from factloom.linking.classifier import SparseClassifier, combine_features, stack_features
from factloom.linking.honorifics import skip_titles
from factloom.linking.word_classes import FUNCTION, LETTER, NUMBER, OTHER, PROPER
from factloom.text.tokens import SYMBOL
from factloom.utils.arrays import Array, compute_segment_positions, factorize_values

MAX_GAP = 2  # tokens, as in "of the"
MAX_NAME_LENGTH = 16  # tokens
MAX_ABBREVIATION_LENGTH = 4  # letters before a dot, as in "Bros."
PRIOR_LOGIT = 2.0
# The dictionary also links parts of the names that it lacks, so the examples favor splitting.
JOIN_THRESHOLD = -1.75
MIN_FEATURE_COUNT = 300  # below it, the classifier is too noisy for that threshold, and 0 applies
# Before it linked a name, the dictionary already checked the directly adjacent capitals.
LINK_EDGE_THRESHOLD = 2.25


@dataclass(frozen=True)
class Junctions:
    anchors: Array  # token indices
    indices: Array  # into `anchors`, of each junction's left anchor
    is_adjacent: Array  # the gap is empty, a hyphen or a comma, or it follows a title
    is_office: Array  # the gap is the "of" after a title, as in "Mayor of Kyoto"
    is_legal_form: Array  # the right anchor is one, as in "Pellam, Inc."
    features: Array
    prior_logits: Array  # [junctions, 2]: split, join

    @classmethod
    def find(cls, text: BatchTokens, classes: Array, is_blocked: Array) -> Self:
        """Return the junctions of `text` that have no token that `is_blocked`."""
        tokens, words = text.tokens, text.tokens.folded_hashes
        is_opener = text.is_initial | tokens.shift_mask(tokens.is_in(english.CLAUSE_ENDS), -1)
        is_initial_letter = tokens.shift_mask(tokens.exact_hashes == english.DOT, 1)  # "A. Moss"
        is_opener &= (classes == FUNCTION) | (np.isin(words, english.ARTICLES) & ~is_initial_letter)
        anchors = np.flatnonzero((classes != OTHER) & ~is_blocked & ~is_opener)
        left, right = anchors[:-1], anchors[1:]
        is_junction = (right - left <= MAX_GAP + 1) & ~text.is_initial[right]
        is_junction &= text.sentences[left] == text.sentences[right]
        is_junction &= text.count_tokens(is_blocked, left, right) == 0
        is_junction &= tokens.code_points[tokens.end[left]] != ord("\t")
        indices = np.flatnonzero(is_junction)
        run_lengths = compute_segment_positions(np.cumsum(np.diff(anchors, prepend=-2) > 1))
        left, right, run_lengths = left[indices], right[indices], run_lengths[indices].clip(max=2)
        gap_sizes = right - left - 1
        gap_words = [
            np.where(gap_sizes >= step, text.get_neighbors(words, left, step), 0)
            for step in range(1, MAX_GAP + 1)
        ]
        contexts = [
            [],
            [words[left]],
            [words[right]],
            [classes[left], run_lengths],
            [classes[right]],
            [classes[left], classes[right]],
            [words[left], classes[right]],
            [words[left], run_lengths],
            [classes[left], words[right]],
        ]
        gaps = combine_features(*gap_words)
        features = stack_features([combine_features(gaps, *context) for context in contexts])

        connectors = np.where(gap_sizes == 1, gap_words[0], 0)
        is_adjacent = (gap_sizes == 0) | (connectors == english.HYPHEN)
        is_joined = is_adjacent | np.isin(connectors, [*english.PARTICLES, english.APOSTROPHE])
        is_joined |= (connectors == english.DOT) & (classes[left] == LETTER)
        is_nickname = (classes[left] == PROPER) & (classes[right] == PROPER)  # Ada "Addie" Moss
        is_joined |= is_nickname & np.isin(connectors, english.QUOTES)
        is_joined &= (classes[left] != NUMBER) & (classes[right] != NUMBER)
        prior_logits = PRIOR_LOGIT * np.column_stack([~is_joined, is_joined]).astype(np.float32)
        is_adjacent |= connectors == english.COMMA
        is_legal_form = is_adjacent & tokens.is_in(english.LEGAL_FORMS)[right]
        is_title = tokens.is_in(english.TITLES)[left]
        is_office = is_title & (gap_words[0] == english.OF)
        masks = is_adjacent | is_title, is_office, is_legal_form
        return cls(anchors, indices, *masks, features, prior_logits)

    def get_ends(self, values: Array) -> tuple[Array, Array]:
        """Return the token `values` at each junction's left anchor, and at its right anchor."""
        return values[self.anchors[self.indices]], values[self.anchors[self.indices + 1]]

    def fit_classifier(self, link_indices: Array) -> SparseClassifier:
        """Learn from `link_indices`, which gives the link that covers each token, or -1."""
        left, right = self.get_ends(link_indices)
        is_joined, rows = left == right, np.flatnonzero((left >= 0) | (right >= 0))
        examples = combine_features(is_joined[rows], *self.features[rows].T)
        rows = rows[factorize_values(examples)[0]]  # so that a frequent name counts once
        targets = np.column_stack([~is_joined[rows], is_joined[rows]])
        return SparseClassifier.fit(self.features[rows], targets, self.prior_logits[rows])

    def chain_anchors(
        self, classifier: SparseClassifier, link_indices: Array
    ) -> tuple[Array, Array]:
        """Return the first token and the last token + 1 of each chain of joined anchors."""
        logits = classifier.compute_logits(self.features) + self.prior_logits
        left, right = self.get_ends(link_indices)
        is_link_edge = self.is_adjacent & (left != right)
        threshold = JOIN_THRESHOLD if len(classifier.feature_hashes) >= MIN_FEATURE_COUNT else 0
        thresholds = np.where(is_link_edge, LINK_EDGE_THRESHOLD, threshold)
        is_joined = (logits[:, 1] - logits[:, 0] > thresholds) & ~self.is_office
        is_joined |= np.where(left >= 0, left == right, self.is_legal_form & (right < 0))
        starts_chain = np.ones(len(self.anchors) + 1, bool)
        starts_chain[self.indices[is_joined] + 1] = False
        offsets = np.flatnonzero(starts_chain)
        return self.anchors[offsets[:-1]], self.anchors[offsets[1:] - 1] + 1


def find_capitalized_names(
    text: BatchTokens, classes: Array, first: Array, stop: Array, is_blocked: Array
) -> Array:
    """Return `MENTION` records of the chains (`first`, `stop`) that may be names."""
    tokens = text.tokens
    is_title = tokens.is_in(english.TITLES)
    first, last = skip_titles(text, classes, first, stop), stop - 1
    is_name_word = (classes > NUMBER) & ~tokens.is_in(english.CALENDAR_WORDS)
    is_name_word &= ~tokens.is_in(english.LEGAL_FORMS)
    is_name = (text.count_tokens(is_name_word, first, stop) > 0) & (stop - first <= MAX_NAME_LENGTH)
    is_name &= (stop - first > 1) | (classes[first] != LETTER)
    # "Attorney General" is an office, and "Stephen King" is a name.
    is_name &= ~is_title[last] | (text.count_tokens(classes == PROPER, first, last) > 0)
    first, last = first[is_name], last[is_name]
    return text.build_mentions(
        first, last + 1 + _has_abbreviation_dot(text, classes, last, is_blocked)
    )


def _has_abbreviation_dot(
    text: BatchTokens, classes: Array, indices: Array, is_blocked: Array
) -> Array:
    """Return whether a dot follows each token that is an initial, or that ends no sentence."""
    tokens = text.tokens
    following = text.get_neighbors(tokens.exact_hashes, indices, 2)
    has_dot = tokens.code_points[tokens.end[indices]] == ord(".")
    has_dot &= ~is_blocked.take(indices + 1, mode="clip")
    is_spaced = tokens.code_points.take(tokens.end[indices] + 1, mode="clip") == ord(" ")
    is_inner = (following == english.COMMA) | (is_spaced & (following != BOUNDARY))
    is_inner &= tokens.end[indices] - tokens.start[indices] <= MAX_ABBREVIATION_LENGTH
    return has_dot & (is_inner | (classes[indices] == LETTER))


def find_quoted_names(text: BatchTokens, classes: Array, is_blocked: Array) -> Array:
    """Return `MENTION` records of the short quotations that are titles, like "Love Me Do"."""
    tokens = text.tokens
    quotes = np.flatnonzero(tokens.is_in(english.QUOTES))
    sentences = text.sentences[quotes]
    is_opening = compute_segment_positions(sentences)[:-1] % 2 == 0
    is_opening &= sentences[:-1] == sentences[1:]
    first, stop = quotes[:-1][is_opening] + 1, quotes[1:][is_opening]
    stop -= np.isin(tokens.exact_hashes[stop - 1], [english.COMMA, english.DOT])
    capital_counts = text.count_tokens(classes > NUMBER, first, stop)
    word_counts = text.count_tokens(tokens.kind != SYMBOL, first, stop)
    is_name = (classes[first] > NUMBER) & (stop - first > 1) & (stop - first <= MAX_NAME_LENGTH)
    is_name &= (capital_counts > 1) & (2 * capital_counts >= word_counts)
    is_name &= text.count_tokens(is_blocked, first, stop) == 0
    return text.build_mentions(first[is_name], stop[is_name])
