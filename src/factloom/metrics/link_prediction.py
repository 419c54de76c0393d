"""Link prediction metrics, from the ranks of a triple's head and tail among all entities."""

import numpy as np
import torch

from factloom.kg.embedding import GraphEmbedding
from factloom.metrics.ranking import Metrics, compute_mean
from factloom.utils.arrays import Array, find_all_matches, sort_unique
from factloom.utils.progress import track_progress

SCORE_CHUNK_SIZE = 1 << 23  # elements of the [queries, entities] energy matrix
HEAD, RELATION, TAIL = range(3)  # columns of a triple array


def evaluate_link_prediction(
    embedding: GraphEmbedding, test_triples: Array, known_triples: Array
) -> Metrics:
    """Return the filtered metrics of `test_triples`, which ignore the answers in `known_triples`.

    Both arrays have the shape [triples, 3]. A tie gets the mean of its ranks.
    """
    rank_chunks = [np.empty(0)]
    for relation in track_progress(sort_unique(test_triples[:, RELATION]), "Ranking"):
        entities = embedding.project_entities(relation)
        translation = torch.from_numpy(embedding.relations[relation])
        queries = test_triples[test_triples[:, RELATION] == relation]
        known = known_triples[known_triples[:, RELATION] == relation]
        chunk_size = max(1, SCORE_CHUNK_SIZE // len(entities))
        for source, target, sign in ((HEAD, TAIL, 1), (TAIL, HEAD, -1)):
            known = known[np.argsort(known[:, source])]
            for chunk in np.split(queries, range(chunk_size, len(queries), chunk_size)):
                source_ids, source_indices = np.unique(chunk[:, source], return_inverse=True)
                translated = entities[source_ids] + sign * translation
                energies = torch.cdist(translated, entities, p=1).numpy()
                gold_energies = energies[source_indices, chunk[:, target], None]
                rows, known_indices = find_all_matches(known[:, source], source_ids)
                energies[rows, known[known_indices, target]] = np.inf
                energies = energies[source_indices]
                lower_counts = (energies < gold_energies).sum(1)
                tie_counts = (energies == gold_energies).sum(1)
                rank_chunks.append(1 + lower_counts + tie_counts / 2)
    ranks = np.concatenate(rank_chunks)
    return {
        "filtered_mean_rank": compute_mean(ranks),
        "filtered_mrr": compute_mean(1 / ranks),
        **{f"filtered_hits@{k}": compute_mean(ranks <= k) for k in (1, 3, 10)},
        "triples": len(test_triples),
    }
