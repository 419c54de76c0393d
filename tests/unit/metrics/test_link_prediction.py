"""Tests of the filtered link prediction metrics against a brute-force reference."""

import numpy as np
import pytest

from factloom.kg.embedding import GraphEmbedding
from factloom.metrics.link_prediction import evaluate_link_prediction

ENTITY_COUNT = 12


@pytest.mark.parametrize(
    "projection_shape", [None, (2, 4), (2, 4, 4)], ids=["transe", "transh", "transr"]
)
def test_link_prediction_each_projection_matches_brute_force(projection_shape):
    rng = np.random.default_rng(0)
    entities = rng.normal(size=(ENTITY_COUNT, 4)).astype(np.float32)
    relations = rng.normal(size=(4, 4)).astype(np.float32)
    projections = projection_shape and rng.normal(size=projection_shape).astype(np.float32)
    known_triples = sorted(
        {tuple(rng.integers([ENTITY_COUNT, 2, ENTITY_COUNT]).tolist()) for _ in range(60)}
    )

    def project_entity(entity, relation):
        vector = entities[entity]
        if projections is None:
            return vector
        projection = projections[relation]
        if projection.ndim == 1:
            return vector - vector @ projection * projection / (projection @ projection)
        return projection @ vector / max(1, np.linalg.norm(projection @ vector))

    def compute_energy(head, relation, tail):
        translated = project_entity(head, relation) + relations[relation]
        return np.abs(translated - project_entity(tail, relation)).sum()

    test_triples = [triple for triple in known_triples[::3] if triple[0] != triple[2]]
    ranks = []
    for head, relation, tail in test_triples:
        tail_corruptions = {(head, relation, entity) for entity in range(ENTITY_COUNT)}
        head_corruptions = {(entity, relation, tail) for entity in range(ENTITY_COUNT)}
        for corruptions in (tail_corruptions, head_corruptions):
            energies = [compute_energy(*triple) for triple in corruptions - set(known_triples)]
            ranks.append(1 + np.less(energies, compute_energy(head, relation, tail)).sum())
    ranks = np.array(ranks)

    embedding = GraphEmbedding(entities, relations, projections)
    metrics = evaluate_link_prediction(embedding, np.array(test_triples), np.array(known_triples))
    assert metrics["filtered_mean_rank"] == pytest.approx(ranks.mean())
    assert metrics["filtered_mrr"] == pytest.approx((1 / ranks).mean())
    assert metrics["filtered_hits@3"] == pytest.approx((ranks <= 3).mean())
