"""Construction of a graph, and fact lookup."""

from dataclasses import replace

from factloom.api.arguments import load_graph
from factloom.api.run import EXAMPLE_DIRECTORY
from factloom.config.schema import Config
from factloom.execution.checkpoints import compute_fingerprint
from factloom.linking.alias_table import AliasTable
from tests.support.factories import hash_pairs, make_graph


def test_graph_built_in_chunks_equals_graph_built_at_once(monkeypatch):
    def compute_graph_fingerprint():
        graph = load_graph(EXAMPLE_DIRECTORY / "kg", Config())
        aliases = AliasTable.build(graph, False, ())
        reduced = graph.remove_pairs(graph.compute_linked_pair_hashes()[::2])
        return compute_fingerprint(
            [reduced, replace(aliases, spellings=aliases.spellings.to_pylist())]
        )

    expected = compute_graph_fingerprint()
    for prefix in ("kg.build.ID", "kg.graph.EDGE", "linking.alias_table.ENTITY"):
        monkeypatch.setattr(f"factloom.{prefix}_CHUNK_SIZE", 37)
    assert compute_graph_fingerprint() == expected


def test_find_facts_type_assertion_counts_as_type_relation():
    entities = [{"id": name, "types": ["city"]} for name in ("Rome", "Oslo")]
    graph = make_graph([("Rome", "is a", "City"), ("Rome", "near", "Oslo")], entities)
    pair, relation = graph.find_facts(
        graph.find_entities(hash_pairs(("Oslo", "Rome"), ("Oslo", "City")))
    )
    assert (pair.tolist(), relation.tolist()) == ([1], [graph.relation_ids.index("is a")])
