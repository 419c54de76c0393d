import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from factloom.training.triple_sampler import TripleSampler
from factloom.utils.arrays import sort_unique
from factloom.utils.hashing import hash_unordered_pairs
from tests.support.factories import NODES, hash_pairs, make_graph, triple_lists

RELATIONS = "p", "not in the graph", "q"
pair_lists = st.lists(st.tuples(st.sampled_from(NODES), st.sampled_from(NODES)), min_size=1)


@given(triple_lists, pair_lists)
def test_sampled_pairs_have_graph_labels_and_are_never_excluded(triples, excluded):
    graph, entity_hashes = make_graph(triples), hash_pairs(*excluded)
    excluded_hashes = sort_unique(hash_unordered_pairs(entity_hashes))
    sampler = TripleSampler.from_graph(graph, RELATIONS, excluded_hashes)
    assume(len(sampler.facts.values))
    extra_pairs = graph.find_entities(entity_hashes).clip(min=0)
    pairs, multi_hot = sampler.sample_pairs(50, extra_pairs, np.random.default_rng(0))
    assert 50 <= multi_hot.any(1).sum() <= len(pairs) <= 200 + len(excluded)
    pair_ids = np.take(graph.entities["id"].to_pylist(), pairs).tolist()
    for (head, tail), labels in zip(pair_ids, multi_hot.tolist(), strict=True):
        assert head != tail and {head, tail} not in map(set, excluded)
        assert labels == [(head, relation, tail) in triples for relation in RELATIONS]
