import numpy as np

from factloom.kg.completion import complete_relations
from factloom.training.document.knowledge import GraphKnowledge
from factloom.utils.hashing import hash_entity_ids
from tests.support.factories import make_graph


def test_complete_relations_symmetric_relation_gains_missing_reverse():
    couples = [(f"a{index}", f"b{index}") for index in range(40)]
    triples = [(first, "spouse", second) for first, second in couples]
    graph = make_graph(triples + [triple[::-1] for triple in triples[1:]])
    [matrix], is_chained = complete_relations(graph, [0])
    assert matrix.nnz == 80 and (matrix != matrix.T).nnz == 0
    assert is_chained == [False]


def test_role_plausibility_follows_types_for_entities_without_the_role():
    triples = [(f"person{index}", "born in", f"town{index % 10}") for index in range(30)]
    entities = [{"id": f"person{index}", "types": ["person"]} for index in range(31)]
    entities += [{"id": f"town{index}", "types": ["town"]} for index in range(11)]
    graph = make_graph(triples, [*entities, {"id": "untyped"}])
    roles = GraphKnowledge.from_graph(graph, np.array([0])).profiles.roles
    nodes = graph.find_entities(hash_entity_ids(["person30", "town10", "untyped"]))
    plausibility, is_described = roles.compute_plausibility(graph, nodes)
    assert plausibility[:2, :, 0].tolist() == [[1, 0], [0, 1]]
    assert is_described.tolist() == [True, True, False]
