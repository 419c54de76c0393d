"""A document model's probabilities on the held-out pairs of a sample of its corpus."""

from functools import partial
from itertools import islice

import numpy as np
from scipy.special import expit

from factloom.data.documents import DocumentBatch
from factloom.execution.spill import PartitionStore
from factloom.inference.document.calibration import calibrate_logits
from factloom.inference.document.scoring import ScoredWindows, score_windows
from factloom.kg.graph import Graph
from factloom.metrics.ranking import LabeledScores
from factloom.model.model import Model
from factloom.nn.document.windows import WindowBuilder
from factloom.supervision.splits import TEST, assign_splits
from factloom.utils.arrays import Array, factorize_values
from factloom.utils.hashing import hash_ordered_pairs, hash_unordered_pairs

MAX_PARTITIONS, MAX_PARTITION_WINDOWS = 3, 1500


def compute_held_out_probabilities(
    model: Model, batches: PartitionStore[DocumentBatch], guarded_graph: Graph
) -> LabeledScores:
    """Score each test pair of graph entities by its best window, and label it from `model.graph`.

    The network and the calibration read `guarded_graph`, which lacks the edges of those pairs.
    """
    document_model = model.document_model
    assert document_model
    pair_parts, logit_parts = (
        [np.empty((0, 2), np.uint64)],
        [np.empty((0, len(document_model.relations)))],
    )

    def select_test_pairs(batch: DocumentBatch, scored: ScoredWindows) -> tuple[Array, Array]:
        ends = scored.windows.entities.values[scored.pairs.entities]
        is_test = assign_splits(hash_unordered_pairs(ends["hash"]), model.config.alignment) == TEST
        is_test &= (ends["node"] >= 0).all(1)
        logits = calibrate_logits(scored, document_model, guarded_graph, batch)
        return ends["hash"][is_test], logits[is_test]

    for batch in islice(batches, 0, None, -(-len(batches) // MAX_PARTITIONS)):
        builder = WindowBuilder(batch, document_model.vocabulary, guarded_graph)
        windows = builder.split_documents(model.config.documents.window)
        windows = windows[np.arange(0, len(windows), 1 + len(windows) // MAX_PARTITION_WINDOWS)]
        select = partial(select_test_pairs, batch)
        for pairs, logits in score_windows(document_model.network, windows, guarded_graph, select):
            pair_parts.append(pairs)
            logit_parts.append(logits)

    pairs = np.concatenate(pair_parts)
    first_indices, pair_ids = factorize_values(hash_ordered_pairs(pairs))
    pairs, graph = pairs[first_indices], model.graph
    probabilities = np.zeros((len(pairs), len(document_model.relations)), np.float32)
    np.maximum.at(probabilities, pair_ids, expit(np.concatenate(logit_parts, dtype=np.float32)))
    pair_indices, listed = graph.find_facts(graph.find_entities(pairs))
    fact_indices, columns = np.nonzero(
        listed[:, None] == graph.find_relations(document_model.relations)
    )
    labels = np.zeros(probabilities.shape, bool)
    labels[pair_indices[fact_indices], columns] = True
    unscored_counts = np.zeros(len(pairs), int)
    return LabeledScores(
        document_model.relations,
        probabilities,
        labels,
        unscored_counts,
        hash_unordered_pairs(pairs),
    )
