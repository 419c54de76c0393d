"""Verification of links against their entity's types, and the classes that it uses."""

import numpy as np

from factloom.linking.pipeline import link_corpus
from factloom.utils.hashing import hash_entity_ids, hash_unordered_pairs
from tests.support.entities import (
    CONFIG,
    DOCUMENTS,
    GRAPH,
    TRIPLES,
    link_training_corpus,
    link_with_model,
    list_rows,
)
from tests.support.factories import make_graph


def test_verify_links_unfitting_context_yields_new_entity():
    [row] = list_rows(link_with_model("She said that the town of Placid lies in a valley."))
    assert (row["id"], row["type"]) == ("new:Placid", "city")


def test_verify_links_fitting_context_has_higher_confidence():
    texts = "Critics praised the sequel Placid (1999).", "Nobody knows Placid!"
    fitting, neutral = list_rows(link_with_model(*texts))
    assert fitting["id"] == neutral["id"] == "Placid"
    assert fitting["confidence"] > neutral["confidence"]


def test_fit_graph_without_types_names_classes_by_role():
    model = link_corpus(DOCUMENTS, make_graph(TRIPLES), CONFIG).entity_model
    assert {"head of born in", "head of made by"} <= set(model.types.classes.names.to_pylist())


def test_compute_membership_edge_within_document_has_no_effect():
    hashes = hash_entity_ids(["Placid", "film"])
    pruned = GRAPH.remove_pairs(hash_unordered_pairs(hashes[None]))
    classes, entities = (
        link_training_corpus().entity_model.types.classes,
        GRAPH.find_entities(hashes),
    )
    documents = np.zeros(2, int)
    assert classes.compute_membership(entities, GRAPH).any()
    assert np.array_equal(
        classes.compute_membership(entities, GRAPH, documents),
        classes.compute_membership(entities, pruned, documents),
    )
