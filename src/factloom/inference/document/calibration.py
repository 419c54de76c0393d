"""Calibration: from "the graph would list this fact" to "this window states it"."""

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from factloom.data.documents import DocumentBatch
from factloom.inference.document.scoring import ScoredWindows
from factloom.kg.graph import Graph
from factloom.kg.relation_priors import RelationPriors
from factloom.model.document_model import DocumentModel, RelationProfiles
from factloom.nn.document.batches import get_mention_entities
from factloom.utils.arrays import Array, compute_offsets, mark_run_starts

# The terms of the logit.
BIAS = 1.3
CROSS_SENTENCE_PENALTY = 2  # such facts are often true, but seldom stated
SHARED_TAIL_WEIGHT = 0.5
CONFIDENCE_WEIGHT = 0.5
NEGATION_PENALTY, MAX_NEGATION_GAP = 4, 10  # tokens
EXISTING_VALUE_PENALTY = 3
MIN_FUNCTIONALITY, MIN_CHANCE_RATE = 0.7, 0.2  # either makes a relation subject to that penalty
MIN_PLAUSIBILITY = 0.05  # of an end; a lower one scales the probability down


def calibrate_logits(
    scored: ScoredWindows, model: DocumentModel, graph: Graph, batch: DocumentBatch
) -> Array:
    """Return logits [entity pairs, relations]. `batch` is the source of the windows."""
    windows, (heads, tails) = scored.windows, scored.pairs.entities.T
    entities, profiles = windows.entities.values, model.profiles
    confidences = np.full(len(entities), 1e-3, np.float32)
    mention_confidences = batch.mentions["confidence"][windows.mentions.values["source"]]
    np.maximum.at(confidences, get_mention_entities(windows), mention_confidences)
    head_terms = CONFIDENCE_WEIGHT * np.log(confidences)[:, None]
    tail_terms = head_terms + SHARED_TAIL_WEIGHT * profiles.functionality * _count_log_heads(scored)
    logits = scored.logits + BIAS + head_terms[heads] + tail_terms.astype(np.float32)[tails]
    logits[_mark_cross_sentence_pairs(scored)] -= CROSS_SENTENCE_PENALTY * ~profiles.is_chained
    logits[_mark_negated_pairs(scored)] -= NEGATION_PENALTY
    logits[_mark_existing_values(scored, model, graph)] -= EXISTING_VALUE_PENALTY

    factors = _compute_type_factors(entities, profiles, graph)
    factors = factors[heads, 0] * factors[tails, 1]
    is_scaled = factors < 1
    logits[is_scaled] = logit(expit(logits[is_scaled]) * factors[is_scaled])
    return logits


def _mark_negated_pairs(scored: ScoredWindows) -> Array:
    """Return a mask of the pairs whose closest mentions have a negation between them."""
    windows, pairs = scored.windows, scored.pairs
    closest = np.sort(pairs.mentions[mark_run_starts(pairs.entity_pair_ids)], axis=1)
    left, right = windows.mentions.values[closest].T
    origins = windows.tokens.offsets[windows.mentions.row_ids[closest[:, 0]]]
    totals = compute_offsets(windows.tokens.values["is_negation"])
    has_negation = totals[origins + right["first"]] > totals[origins + left["last"] + 1]
    is_close = right["first"] - left["last"] <= MAX_NEGATION_GAP
    return has_negation & is_close & (left["sentence"] == right["sentence"])


def _mark_existing_values(scored: ScoredWindows, model: DocumentModel, graph: Graph) -> Array:
    """Return a mask [pairs, relations] of where the graph's other value counts against a fact.

    It does for a single-valued relation. It also does for a relation that holds by chance, as
    between any two large countries, since the network predicts that whatever the text says.
    """
    priors, relations = (
        graph.get_cached_index(RelationPriors),
        graph.find_relations(model.relations),
    )
    is_penalized = model.profiles.functionality >= MIN_FUNCTIONALITY
    is_penalized |= priors.chance_rates[relations] >= MIN_CHANCE_RATE
    nodes = scored.windows.entities.values["node"][scored.pairs.entities]
    return priors.has_existing_value(nodes, relations) & is_penalized & ~model.profiles.is_chained


def _compute_type_factors(entities: Array, profiles: RelationProfiles, graph: Graph) -> Array:
    """Return factors [entities, 2, relations]: 0 for a role that the graph rules out, up to 1."""
    plausibility, is_described = profiles.roles.compute_plausibility(graph, entities["node"])
    factors = (plausibility / MIN_PLAUSIBILITY).clip(max=1)
    factors[~is_described] = 1
    factors[:, 1] *= profiles.takes_type[entities["value_type"]]
    return factors


def _count_log_heads(scored: ScoredWindows) -> Array:
    """Return log(1 + the expected number of heads) [entities, relations] of each tail."""
    pair_count, tails = len(scored.logits), scored.pairs.entities[:, 1]
    entries = np.ones(pair_count, np.float32), (tails, np.arange(pair_count))
    incidence = sparse.csr_array(entries, (len(scored.role_logits), pair_count))
    return np.log1p(incidence @ expit(scored.logits))


def _mark_cross_sentence_pairs(scored: ScoredWindows) -> Array:
    """Return a mask of the pairs that share no sentence, and lack the document's subject."""
    windows, pairs = scored.windows, scored.pairs
    closest = pairs.mentions[mark_run_starts(pairs.entity_pair_ids)]
    sentences = windows.mentions.values["sentence"][closest]
    has_subject = windows.entities.values["is_subject"][pairs.entities].any(1)
    return (sentences[:, 0] != sentences[:, 1]) & ~has_subject
