"""Prediction of an entity's class from its mentions, learned from the dictionary's links.

A group is the mentions of one entity in one document. The context alone checks a link, because the
name would only repeat it. The context and the name together give a new entity its type.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, special

from factloom.kg.graph import Graph
from factloom.linking.batch_tokens import BOUNDARY, BatchTokens
from factloom.linking.classifier import ABSENT, SparseClassifier, combine_features, stack_features
from factloom.linking.type_classes import TypeClasses
from factloom.utils.arrays import Array, factorize_values, lookup_values, select_top_k_per_group
from factloom.utils.hashing import mix_hashes

MIN_LINK_FRACTION = 0.7
MAX_EXAMPLES = 50  # per entity
MAX_POOLED_MENTIONS = 8  # more mentions in one document add no certainty
WORDS_BEFORE, WORDS_AFTER = 4, 8
# The probability that a link is right before its context is read: for one word, and for several.
LINK_PRIORS = np.array([0.85, 0.97])
PRIOR_WEIGHT = 3  # of `LINK_PRIORS`, in documents
EM_ITERATIONS = 10
HUB_DEGREE = 1000  # an entity with several times as many edges occurs in any context
MIN_LIKELIHOOD_RATIO = 0.01  # the classifier is overconfident in unusual contexts


@dataclass(frozen=True)
class TypeModel:
    classes: TypeClasses  # each array below has one more class, for all other entities
    prior_logits: Array  # log probabilities
    context_classifier: SparseClassifier
    name_classifier: SparseClassifier  # its logits add to the context's
    single_word_fractions: Array  # of each class's entities, whose longest mention is one word
    link_hashes: Array  # sorted, of a spelling and its entity
    link_priors: Array  # the estimated fraction of right links

    @classmethod
    def fit(cls, text: BatchTokens, word_classes: Array, links: Array, graph: Graph) -> Self:
        """Learn from those `links` whose spelling has mostly that entity in `text`."""
        spelling_ids = factorize_values(text.hash_spans(links))[1]
        link_ids = factorize_values(combine_features(spelling_ids, links["entity"]))[1]
        fractions = np.bincount(link_ids)[link_ids] / np.bincount(spelling_ids)[spelling_ids]
        examples = links[fractions >= MIN_LINK_FRACTION]
        ranks = mix_hashes(np.arange(len(examples))).view(np.int64)
        examples = examples[
            np.sort(select_top_k_per_group(examples["entity"], ranks, MAX_EXAMPLES))
        ]
        entities, entity_ids = np.unique(examples["entity"], return_inverse=True)
        classes = TypeClasses.fit(entities, graph)
        membership = classes.compute_membership(entities, graph)
        membership = np.column_stack([membership, ~membership.any(1)])
        targets = membership[entity_ids]

        prior_logits = special.log_softmax(np.log1p(targets.sum(0)))
        features = _extract_context_features(text, word_classes, examples)
        context_classifier = SparseClassifier.fit(features, targets, prior_logits)
        first, stop = text.locate_spans(examples)
        # Each spelling is one example, or the classifier would memorize the frequent names.
        rows = factorize_values(text.hash_spans(examples))[0]
        name_classifier = SparseClassifier.fit(
            _extract_name_features(text, word_classes, examples[rows]),
            targets[rows],
            prior_logits + context_classifier.compute_logits(features[rows]),
        )
        is_single = np.bincount(entity_ids, stop - first > 1) == 0
        fractions = is_single @ membership / (1 + membership.sum(0))
        parts = classes, prior_logits, context_classifier, name_classifier, fractions
        model = cls(*parts, np.empty(0, np.uint64), np.empty(0))
        return cls(*parts, *model._estimate_link_priors(text, word_classes, links, graph))

    def _estimate_link_priors(
        self, text: BatchTokens, word_classes: Array, links: Array, graph: Graph
    ) -> tuple[Array, Array]:
        """Estimate by EM how often each spelling is linked correctly: "Aichi" may never be."""
        heads, groups = factorize_values(combine_features(links["document"], links["entity"]))
        logits = self.compute_context_logits(text, word_classes, links, groups)
        ratios = self._compute_likelihood_ratios(logits, links[heads], graph)
        hashes, defaults = _describe_links(text, links[heads], graph)
        hashes, link_ids, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        priors = pseudo_counts = np.bincount(link_ids, defaults) / counts
        for _ in range(EM_ITERATIONS):
            right_counts = np.bincount(link_ids, _compute_posteriors(priors[link_ids], ratios))
            priors = (right_counts + PRIOR_WEIGHT * pseudo_counts) / (counts + PRIOR_WEIGHT)
        return hashes[counts > 1], priors[counts > 1]

    def compute_context_logits(
        self, text: BatchTokens, word_classes: Array, mentions: Array, groups: Array
    ) -> Array:
        """Return the logits [groups, classes]. `groups` gives the group of each of `mentions`."""
        features = _extract_context_features(text, word_classes, mentions)
        sizes = np.bincount(groups)
        # The contexts of one entity are correlated, so their sum would be overconfident.
        scales = np.sqrt(sizes.clip(max=MAX_POOLED_MENTIONS)) / sizes
        weights = scales[groups].astype(np.float32), (groups, np.arange(len(groups)))
        pooling = sparse.csr_array(weights, (len(sizes), len(groups)))
        return self.prior_logits + pooling @ self.context_classifier.compute_logits(features)

    def verify_links(self, text: BatchTokens, logits: Array, links: Array, graph: Graph) -> Array:
        """Return the probability that each of `links` is right, given its group's `logits`."""
        hashes, defaults = _describe_links(text, links, graph)
        priors = lookup_values(self.link_hashes, self.link_priors, hashes, 0)
        ratios = self._compute_likelihood_ratios(logits, links, graph)
        ratios *= (1 + graph.adjacency.degree[links["entity"]] // HUB_DEGREE) ** 2
        return _compute_posteriors(np.where(priors > 0, priors, defaults), ratios)

    def _compute_likelihood_ratios(self, logits: Array, links: Array, graph: Graph) -> Array:
        """Return how much likelier each context is for its link's class than for any entity."""
        membership = self.classes.compute_membership(links["entity"], graph, links["document"])
        ratios = np.exp(special.log_softmax(logits, 1) - self.prior_logits)[:, :-1]
        ratios = (ratios * (membership > 0)).max(1, initial=0).clip(min=MIN_LIKELIHOOD_RATIO)
        return np.where(membership.any(1), ratios, 1)

    def predict_classes(
        self, text: BatchTokens, word_classes: Array, logits: Array, names: Array
    ) -> Array:
        """Return the probabilities [names, classes], given the context `logits` of `names`."""
        features = _extract_name_features(text, word_classes, names)
        return special.softmax(logits + self.name_classifier.compute_logits(features), 1)


def _compute_posteriors(priors: Array, ratios: Array) -> Array:
    return priors * ratios / (priors * ratios + 1 - priors)


def _describe_links(text: BatchTokens, links: Array, graph: Graph) -> tuple[Array, Array]:
    """Return the hash of each of `links` with its spelling, and its default prior."""
    first, stop = text.locate_spans(links)
    hashes = combine_features(text.hash_spans(links), graph.entity_hashes[links["entity"]])
    return hashes, LINK_PRIORS[(stop - first > 1).astype(int)]


def _extract_context_features(text: BatchTokens, word_classes: Array, spans: Array) -> Array:
    first, stop = text.locate_spans(spans)
    words = text.tokens.folded_hashes
    before = [text.get_neighbors(words, first, -1 - i) for i in range(WORDS_BEFORE)]
    after = [text.get_neighbors(words, stop - 1, 1 + i) for i in range(WORDS_AFTER)]
    shapes = [text.get_neighbors(word_classes.astype(np.uint64), stop - 1, i) for i in (1, 2)]
    bags = [np.column_stack(side[1:]) for side in (before, after)]
    return stack_features(
        [
            before[0],
            after[0],
            combine_features(*before[:2]),
            combine_features(*after[:2]),
            combine_features(before[0], after[0], *shapes),
            *(np.where(bag == BOUNDARY, ABSENT, bag) for bag in bags),
        ]
    )


def _extract_name_features(text: BatchTokens, word_classes: Array, spans: Array) -> Array:
    first, stop = text.locate_spans(spans)
    words, sizes = text.tokens.folded_hashes, stop - first
    inner = [np.where(i < sizes, text.get_neighbors(words, first, i), ABSENT) for i in range(5)]
    return stack_features(
        [
            words[first],
            words[stop - 1],
            np.column_stack(inner),
            combine_features(word_classes[first], word_classes[stop - 1], sizes.clip(max=4)),
            *(text.hash_suffixes(stop - 1, length) for length in (2, 3)),
            text.hash_suffixes(first, 2),
        ]
    )
