"""The names and candidates that the alias table holds."""

from dataclasses import replace

import numpy as np

from factloom.config.schema import AlignmentConfig
from factloom.io.corpus import Document
from factloom.linking.alias_table import MAX_CANDIDATES, AliasTable
from factloom.linking.pipeline import link_corpus
from tests.support.factories import make_graph
from tests.support.linking import (
    DISEASES,
    FILM_GRAPH,
    build_pairs,
    list_mentions,
    list_surface_forms,
)

RELEASED_HASHES = [
    {10756976916825766085, 16732396929724080832},
    {14301455044114055509, 2721603294315692606},
]  # by `ignore_case`


def test_alias_table_entity_with_only_aliases_keeps_id_as_name():
    aliases = [
        {"id": "Marie Curie", "aliases": ["Madame Curie"]},
        {"id": "TP53", "aliases": ["p53"]},
    ]
    graph = make_graph([("Marie Curie", "saw", "TP53"), ("TP53", "binds", "MDM2")], aliases)
    surface_forms = list_surface_forms("Marie Curie saw TP53 and MDM2.", graph=graph)
    assert surface_forms == ["Marie Curie", "TP53", "MDM2"]


def test_alias_table_single_initial_is_not_a_name():
    assert list_mentions("Kapur met W. in June.", graph=FILM_GRAPH) == [("Kapur", "Kapur")]


def test_alias_table_lower_case_corpus_ignores_case_and_prior_retains_it():
    graph = make_graph(
        [
            ("Lidocaine", "causes", disease if disease == "AS" else disease.title())
            for disease in DISEASES
        ]
    )
    prior = build_pairs(
        [f"Cases such as {disease} follow lidocaine." for disease in DISEASES], graph
    ).alias_statistics
    mentions = list_mentions("As with chest pain, AS follows lidocaine.", graph=graph, prior=prior)
    assert [entity for _, entity in mentions] == ["Chest Pain", "AS", "Lidocaine"]


def test_alias_table_too_many_homonyms_keeps_highest_degree_candidates():
    ids = [f"smith{index:03}" for index in range(3 * MAX_CANDIDATES)]
    triples = [(entity, "on", "Earth") for entity in ids] + [(ids[-1], "knows", "Tom Baker")]
    graph = make_graph(triples, [{"id": entity, "name": "John Smith"} for entity in ids])
    assert np.diff(AliasTable.build(graph, False, ()).candidate_offsets).max() == MAX_CANDIDATES
    [linked] = link_corpus([Document("d", "We met John Smith.")], graph, AlignmentConfig()).batches
    assert linked.entities["id"].to_pylist() == [ids[-1]]


def test_alias_table_candidate_hashes_equal_those_of_released_models():
    entities = [{"id": "Q1", "name": "São Paulo F.C.", "aliases": ["SPFC Club"]}]
    graph = make_graph([("Q1", "near", "Q1")], entities)
    for ignore_case, expected in enumerate(RELEASED_HASHES):
        assert expected <= set(AliasTable.build(graph, bool(ignore_case), ()).candidate_hashes)


def test_alias_table_from_other_library_versions_is_rebuilt():
    graph = make_graph([("Oslo", "near", "Rome")])
    stale = replace(AliasTable.build(replace(graph), False, ()), library_versions="0")
    graph.indexes.clear()
    stale.cache_in_graph(graph)
    assert AliasTable.load(graph, False, "en").library_versions != "0"
