"""Observations: the mention pairs of a batch of documents that may state a new fact."""

from functools import partial

import numpy as np
from scipy.special import logit

from factloom.data.documents import DocumentBatch
from factloom.inference.document.calibration import calibrate_logits
from factloom.inference.document.scoring import ScoredWindows, score_windows
from factloom.kg.graph import Graph
from factloom.kg.values import find_value_facts
from factloom.model.document_model import DocumentModel
from factloom.nn.document.windows import WindowBuilder
from factloom.utils.arrays import Array, RaggedArray
from factloom.utils.hashing import hash_ordered_pairs

MIN_PROBABILITY = 0.02  # of a fact in one window; below it, the window is no evidence
MAX_LOGIT_GAP = 3  # between a fact's best mention pair in a window and its other evidence
OBSERVATION = np.dtype(
    [
        ("pair_hash", "u8"),  # of the ordered pair of entities
        ("mentions", "i4", 2),  # of head and tail, in the `DocumentBatch`
        ("relation", "i4"),
        ("score_logit", "f4"),  # of the fact in its window, before calibration
        ("logit", "f4"),  # after calibration, less this mention pair's gap to the best one
    ]
)


def find_observations(
    batch: DocumentBatch, model: DocumentModel, graph: Graph, window_tokens: int
) -> Array:
    """Return the OBSERVATION records of the facts that `graph` lacks, sorted by pair hash."""
    windows = WindowBuilder(batch, model.vocabulary, graph).split_documents(window_tokens)
    select = partial(_select_observations, batch, model, graph)
    parts = score_windows(model.network, windows, graph, select)
    observations = np.concatenate([np.empty(0, OBSERVATION), *parts])
    return observations[np.argsort(observations["pair_hash"], kind="stable")]


def _select_observations(
    batch: DocumentBatch, model: DocumentModel, graph: Graph, scored: ScoredWindows
) -> Array:
    windows, pairs = scored.windows, scored.pairs
    sources = windows.mentions.values["source"]
    logits = calibrate_logits(scored, model, graph, batch)
    pair_indices, relations = np.nonzero(logits >= logit(MIN_PROBABILITY))
    ends = windows.entities.values[pairs.entities[pair_indices]]
    is_new = ~_mark_known_facts(
        ends, graph.find_relations(model.relations)[relations], batch, graph
    )
    pair_indices, relations, ends = pair_indices[is_new], relations[is_new], ends[is_new]

    offsets = np.searchsorted(pairs.entity_pair_ids, np.arange(len(logits) + 1))
    mention_pairs = RaggedArray.gather_indices(offsets, pair_indices)
    facts = mention_pairs.row_ids
    mention_logits = scored.mention_logits[mention_pairs.values, relations[facts]]
    gaps = np.maximum.reduceat(mention_logits, mention_pairs.offsets[:-1])[facts] - mention_logits
    observations = np.zeros(len(facts), OBSERVATION)
    observations["pair_hash"] = hash_ordered_pairs(ends["hash"])[facts]
    observations["mentions"] = sources[pairs.mentions[mention_pairs.values]]
    observations["relation"] = relations[facts]
    observations["score_logit"] = scored.logits[pair_indices, relations][facts]
    observations["logit"] = logits[pair_indices, relations][facts] - gaps
    is_supported = observations["logit"] >= logit(MIN_PROBABILITY)
    return observations[is_supported & (gaps <= MAX_LOGIT_GAP)]


def _mark_known_facts(ends: Array, relations: Array, batch: DocumentBatch, graph: Graph) -> Array:
    """Return a mask of the facts that `graph` has. `ends` [facts, 2] are ENTITY records."""
    is_known, nodes = np.zeros(len(ends), bool), ends["node"]
    indices, listed = graph.find_facts(nodes)
    is_known[indices[listed == relations[indices]]] = True
    rows = np.flatnonzero((ends["value_type"][:, 1] > 0) & (nodes[:, 0] >= 0))
    if len(rows):
        values = batch.entities.take(ends["source"][rows, 1])
        indices, listed = find_value_facts(graph, nodes[rows, 0], values["id"], values["type"])
        is_known[rows[indices[listed == relations[rows[indices]]]]] = True
    return is_known
