"""Rescoring: the bag classifier reads the evidence of each fact, together with the graph."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit, logit

from factloom.data.bags import Bags
from factloom.inference.predictor import Predictor
from factloom.inference.probability import compute_probabilities
from factloom.io.fact_schema import TEXT
from factloom.utils.arrays import Array, RaggedArray, compute_offsets, factorize_values
from factloom.utils.hashing import mix_hashes

# The classifier's weight in the logit. It learns from fewer facts than the document network does,
# so its weight is halfway between these two at `MIDPOINT_FACT_COUNT` training facts.
MIN_WEIGHT, MAX_WEIGHT = 0.2, 0.8
MIDPOINT_FACT_COUNT = 400
TYPICAL_CROSS_SENTENCE_FRACTION = 0.3  # of the known facts in documents that use pronouns
MAX_LOGIT_INCREASE = 1  # of a fact, so that most facts need no rescoring


def rescore_facts(predictor: Predictor, facts: pa.Table) -> tuple[Array, Array]:
    """Return the final score and probability of each of `facts`.

    A fact keeps both if its tail is a value, or if the classifier lacks its relation.
    """
    model = predictor.model
    scores, probabilities = (facts[name].to_numpy().copy() for name in ("score", "probability"))
    columns = (
        pc.index_in(facts["relation"], pa.array(model.relations, TEXT)).fill_null(-1).to_numpy()
    )
    rows = np.flatnonzero((columns >= 0) & pc.not_equal(facts["tail_kind"], "value").to_numpy())
    if not len(rows):
        return scores, probabilities
    first_facts, bag_ids = factorize_values(_hash_evidence(facts)[rows])
    bag_logits, start = np.empty(len(probabilities)), 0
    for scored in predictor.score_bags(_build_evidence_bags(facts.take(rows[first_facts]))):
        is_scored = (start <= bag_ids) & (bag_ids < start + len(scored.bags))
        chunk = rows[is_scored]
        cells = bag_ids[is_scored] - start, columns[chunk]
        scores[chunk] = scored.scores[cells]
        bag_probabilities = compute_probabilities(model, scored, are_new=True)[cells]
        bag_logits[chunk] = logit(bag_probabilities.clip(1e-4, 1 - 1e-4))
        start += len(scored.bags)

    assert model.document_model
    weight = _compute_weights(facts, *model.document_model.fact_counts)[rows]
    logits = logit(probabilities[rows].clip(max=1 - 1e-9))
    probabilities[rows] = expit(
        logits + (weight * (bag_logits[rows] - logits)).clip(max=MAX_LOGIT_INCREASE)
    )
    return scores, probabilities


def _compute_weights(facts: pa.Table, document_count: int, sentence_count: int) -> Array:
    """Return the classifier's weight for each of `facts`, given the counts of the training facts.

    The classifier never trains on several sentences, so its weight for such evidence falls with the
    fraction of the training facts that span sentences.
    """
    scarcity = MIDPOINT_FACT_COUNT / (MIDPOINT_FACT_COUNT + sentence_count)
    discount = min(1, (1 - sentence_count / document_count) / TYPICAL_CROSS_SENTENCE_FRACTION)
    best_sentences = pc.struct_field(pc.list_element(facts["evidence"], 0), "sentence_offsets")
    is_cross_sentence = pc.list_value_length(best_sentences).to_numpy() > 1
    return MIN_WEIGHT + (MAX_WEIGHT - MIN_WEIGHT) * scarcity * (1 - discount * is_cross_sentence)


def _hash_evidence(facts: pa.Table) -> Array:
    """Return a hash of each fact's pair and evidence, which its pair's relations often share."""
    evidence, offsets, spans = _flatten_evidence(facts)
    hashes = pc.dictionary_encode(evidence.field("sentence")).indices.to_numpy().astype(np.uint64)
    for column in spans.T:
        hashes = mix_hashes(hashes) + column.astype(np.uint64)
    return facts["pair_hash"].to_numpy() + np.add.reduceat(mix_hashes(hashes), offsets[:-1])


def _flatten_evidence(facts: pa.Table) -> tuple[pa.StructArray, Array, Array]:
    """Return the evidence of all `facts`, each fact's offset into it, and its spans [n, 4]."""
    evidence = pc.list_flatten(facts["evidence"]).combine_chunks()
    spans = [evidence.field(f"{role}_span").flatten().to_numpy() for role in ("head", "tail")]
    offsets = compute_offsets(pc.list_value_length(facts["evidence"]).to_numpy())
    return evidence, offsets, np.hstack([bounds.reshape(-1, 2) for bounds in spans])


def _build_evidence_bags(facts: pa.Table) -> Bags:
    """Return a bag for each fact, whose rows are its evidence."""
    evidence, offsets, spans = _flatten_evidence(facts)
    passages = pc.dictionary_encode(evidence.field("sentence"))
    ends = (facts.select([x, f"{x}_name"]).rename_columns(["id", "name"]) for x in ("head", "tail"))
    return Bags(
        pa.table(
            {"text": passages.dictionary, "document": pa.nulls(len(passages.dictionary), TEXT)}
        ),
        pa.concat_tables(ends),
        np.arange(2 * len(facts)).reshape(2, -1).T,
        RaggedArray(offsets, np.column_stack([passages.indices.to_numpy(), spans])),
        RaggedArray(np.zeros(len(facts) + 1, int), np.empty(0, int)),
    )
