"""Training of graph embeddings."""

import numpy as np
import pytest

from factloom.config.schema import EmbeddingConfig
from factloom.kg.embedding import train_embedding
from tests.support.factories import hash_pairs, make_graph


@pytest.mark.parametrize("method", ["transe", "ptranse"])
def test_train_embedding_held_out_links_are_predicted(method):
    people = range(200)
    triples = [(f"town{i}", "in", f"country{i % 8}") for i in range(24)]
    triples += [(f"p{i}", "born", f"town{i % 24}") for i in people]
    triples += [(f"p{i}", "citizen", f"country{i % 8}") for i in people[40:]]
    graph = make_graph(triples)
    embedding = train_embedding(graph, method, 32, EmbeddingConfig(), seed=0)

    def get_vectors(names):
        return embedding.entities[graph.find_entities(hash_pairs(names)[0])]

    citizen = embedding.relations[graph.relation_ids.index("citizen")]
    translated = get_vectors([f"p{i}" for i in people[:40]]) + citizen
    energy = np.abs(translated[:, None] - get_vectors([f"country{i}" for i in range(8)])).sum(2)
    assert np.mean(energy.argmin(1) == np.arange(40) % 8) > 0.8
    assert np.linalg.norm(embedding.entities, axis=1).max() <= 1 + 1e-5
