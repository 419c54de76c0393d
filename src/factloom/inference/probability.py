"""Calibration: from a bag's `score` and `support` to its `probability`."""

import numpy as np
from scipy.special import expit, logit

from factloom.data.bags import Bags
from factloom.inference.predictor import ScoredBags
from factloom.kg.relation_priors import RelationPriors
from factloom.model.model import Model
from factloom.utils.arrays import Array

SUPPORT_WEIGHT, FREQUENCY_WEIGHT = 0.75, 0.6  # the other weights of the logit are settings
MAX_SCORE_GAP, MAX_LOG_FREQUENCY = 4, 3
MIN_MENTION_DISTANCE = 10  # characters
EXISTING_VALUE_PENALTY = 2  # in the logit, where the graph has another value of the relation
COMMON_NOUN_PENALTY = 3  # in the logit, for a common noun where the relation takes proper names


def compute_probabilities(model: Model, scored: ScoredBags, are_new: bool = False) -> Array:
    """Return probabilities [bags, relations], from the score and the best row's support.

    Without support there is no fact. A low score lowers a fact by a bounded amount, since it may
    only mean that the graph does not list such facts.

    `are_new` says that the graph lacks these facts. That counts against a head for which the graph
    lists another value, and against common nouns, which the linker pairs as readily as names.
    """
    classifier, bags = model.classifier, scored.bags
    support = np.maximum.reduceat(scored.support, bags.rows.offsets[:-1])
    if not classifier.architecture.head_class.has_tuned_probability:
        return np.sqrt(support * (support + scored.scores) / 2)
    support_logits, score_logits = (
        logit(values.clip(1e-12, 1 - 1e-7)) for values in (support, scored.scores)
    )
    counts = np.array(classifier.example_counts, np.float32).clip(min=1)
    log_frequency = np.log(counts / np.median(counts)).clip(-MAX_LOG_FREQUENCY, MAX_LOG_FREQUENCY)
    score_gap = (support_logits - score_logits).clip(0, MAX_SCORE_GAP)
    weights = model.config.probability
    logits = SUPPORT_WEIGHT * support_logits - weights.doubt * score_gap
    logits += FREQUENCY_WEIGHT * log_frequency
    logits -= weights.distance * _compute_log_distances(bags)[:, None]
    if "relations" in classifier.architecture.features.kinds:
        graph = classifier.feature_extractor.graph
        priors = graph.get_cached_index(RelationPriors)
        slopes = priors.mean_log_degree_ratios[graph.find_relations(model.relations)].clip(-1, 1)
        ratios = priors.compute_log_degree_ratios(graph.find_entities(bags.pair_entity_hashes))
        logits += weights.direction * ratios[:, None] * slopes
    if are_new:
        priors = model.graph.get_cached_index(RelationPriors)
        pairs = model.graph.find_entities(bags.pair_entity_hashes)
        relations = model.graph.find_relations(model.relations)
        logits[priors.has_existing_value(pairs, relations)] -= EXISTING_VALUE_PENALTY
        logits[priors.has_unexpected_common_noun(pairs, relations)] -= COMMON_NOUN_PENALTY
    return expit(logits)


def _compute_log_distances(bags: Bags) -> Array:
    """Return the logarithm, from 0, of the gap between each bag's two closest mentions."""
    spans = bags.rows.values[:, 1:]
    gaps = spans[:, ::2].max(1) - spans[:, 1::2].min(1)
    min_gaps = np.minimum.reduceat(gaps, bags.rows.offsets[:-1])
    return np.log(min_gaps.clip(min=MIN_MENTION_DISTANCE) / MIN_MENTION_DISTANCE)
