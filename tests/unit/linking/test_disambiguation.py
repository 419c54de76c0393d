"""The choice between homonyms, and the rejection of unreliable names."""

import pytest

from tests.support.factories import make_graph
from tests.support.linking import (
    DISEASES,
    FILM_GRAPH,
    build_pairs,
    link_texts,
    list_mentions,
    list_surface_forms,
)


def test_disambiguation_homonym_links_to_neighbor_of_context_entity():
    mentions = list_mentions("Atlanta is hot. So is Georgia.", "Georgia is old. So is Tbilisi.")
    assert [entity for name, entity in mentions if name == "Georgia"] == ["state", "country"]


def test_disambiguation_within_sentence_uses_paths_but_not_direct_edge():
    homonyms = [{"id": "big", "name": "Paris"}, {"id": "small", "name": "Paris"}]
    triples = [("big", "near", f"Town{i}") for i in range(9)]
    triples += [("small", "in", "America"), ("Texas", "in", "America"), ("Homer", "is", "Man")]

    def link_paris(text, *extra_triples):
        return dict(list_mentions(text, graph=make_graph([*triples, *extra_triples], homonyms)))[
            "Paris"
        ]

    assert link_paris("He left Paris for the rest of Texas.") == "small"
    assert (
        link_paris("Homer saw Paris.")
        == link_paris("Homer saw Paris.", ("Homer", "born", "small"))
        == "big"
    )


def test_disambiguation_unconfirmed_alias_is_ignored_and_confirmed_is_kept():
    texts = [f"Episode {i} aired on The Hub in York." for i in range(8)]
    texts += [f"Boston grew in year {i}, and Beantown was proud." for i in range(8)]
    assert set(list_surface_forms(*texts)) == {"York", "Boston", "Beantown"}
    pairs = build_pairs(texts)
    assert pairs.summary["ignored_names"] == ["The Hub"]
    assert list_mentions("It aired on The Hub.", prior=pairs.alias_statistics) == []


def test_disambiguation_name_mostly_in_dates_is_ignored():
    graph = make_graph([("March", "in", "Year"), ("Acme", "in", "Year")])
    texts = [f"Acme opened on March {day}." for day in range(1, 32)]
    assert set(list_surface_forms(*texts, graph=graph)) == {"Acme"}


@pytest.mark.parametrize(
    ("word", "text"),
    [
        ("Elizabeth", "We saw Elizabeth."),
        ("UM", "We saw UM."),
        ("Hotel", "A hotel is a hotel, and we saw Hotel."),
        ("Havre", "We saw Havre de Grace."),
        ("Havre", "We saw Havre of the North."),
    ],
)
def test_disambiguation_ambiguous_word_needs_neighbor_in_another_sentence(word, text):
    assert list_mentions(text, graph=FILM_GRAPH) == []
    assert (word, word) in list_mentions(f"Kapur is back. {text}", graph=FILM_GRAPH)
    # The edge within a sentence is the pair's label, so it is not evidence.
    assert (word, word) not in list_mentions(f"Kapur, {text}", graph=FILM_GRAPH)
    prior = build_pairs([f"Kapur is back. {text}"] * 5, FILM_GRAPH).alias_statistics
    assert list_mentions(text, graph=FILM_GRAPH, prior=prior) == [(word, word)]


def get_confidence(text, names):
    entities = [{"id": f"e{index}", "name": name} for index, name in enumerate(names)]
    graph = make_graph([(entity["id"], "on", "Earth") for entity in entities], entities)
    [confidence] = link_texts([text], graph).mentions["confidence"]
    return confidence


def test_disambiguation_homonyms_and_inexact_matches_lower_confidence():
    exact = get_confidence("We saw Córdoba.", ["Córdoba"])
    assert 0.5 < get_confidence("We saw Cordoba.", ["Córdoba"]) < exact <= 1
    assert 0.5 < get_confidence("We saw Córdoba.", ["Córdoba (city)"]) < exact
    assert 0 < get_confidence("We saw Córdoba.", ["Córdoba"] * 4) == pytest.approx(exact / 4)


@pytest.mark.parametrize(("word", "expected"), [("León", "accented"), ("Leon", "plain")])
def test_disambiguation_exact_spelling_outranks_inexact_homonym(word, expected):
    entities = [{"id": "accented", "name": "León"}, {"id": "plain", "name": "Leon"}]
    graph = make_graph([("accented", "near", "plain")], entities)
    assert list_mentions(f"We saw {word}.", graph=graph) == [(word, expected)]


def test_disambiguation_unconfirmed_synonym_in_terminology_is_linked():
    entities = [{"id": "pyrexia", "name": "pyrexia", "aliases": ["fever"]}]
    graph = make_graph([("heparin", "causes", "pyrexia")], entities)
    texts = [f"Patient {index} had a fever." for index in range(40)]
    assert list_surface_forms(*texts, graph=graph) == ["fever"] * 40


@pytest.mark.parametrize("other_names", [["nausea", "tremor"], ["Oslo", "Rome", "Lima"]])
def test_disambiguation_added_capitalized_alias_loses_no_mention(other_names):
    texts = ["Fluoxetine was given, and the fluoxetine level rose."] * 8
    triples = [("drug", "near", name) for name in other_names]
    for aliases in ([], ["Fluoxetine"]):
        graph = make_graph(triples, [{"id": "drug", "name": "fluoxetine", "aliases": aliases}])
        assert list_surface_forms(*texts, graph=graph) == ["Fluoxetine", "fluoxetine"] * 8


def test_linking_capitalized_synonym_in_terminology_matches_lower_case():
    entities = [{"id": "drug", "name": "NLX", "aliases": ["Naloxone"]}]
    graph = make_graph([("drug", "causes", disease) for disease in DISEASES], entities)
    assert list_mentions("We gave naloxone twice.", graph=graph) == [("naloxone", "drug")]
