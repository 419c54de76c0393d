"""Resolution of surnames and abbreviations to earlier full names."""

import pytest

from factloom.config.schema import AlignmentConfig
from tests.support.factories import make_graph
from tests.support.linking import DISEASES, PEOPLE_GRAPH, list_mentions, list_surface_forms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Marie Curie came. Then she left, and Curie won.", ("Curie", "Marie Curie")),
        ("Marie Curie came. Curie won.", ("Curie", "Marie Curie")),
        ("Marie Curie came when she could. When Curie won, we cheered.", ("Curie", "Marie Curie")),
        ("We met John F. Kennedy. Later, Kennedy spoke.", ("Kennedy", "John F. Kennedy")),
        ("South Africa lies in Africa.", ("Africa", "Africa")),
        ("We met General Clark, and then Clark spoke.", ("Clark", "wesley")),
    ],
)
def test_short_form_after_full_name_links_to_its_entity(text, expected):
    assert list_mentions(text, graph=PEOPLE_GRAPH)[-1] == expected


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Marie Curie met Pierre Curie, and Curie won."], ["Marie Curie", "Pierre Curie"]),
        (["Curie won. It was Marie Curie."], ["Marie Curie"]),
        (["Marie Curie came.", "Curie won."], ["Marie Curie"]),
        (["Marie Curie saw the Curie Institute."], ["Marie Curie"]),
        (["Marie Curie won. Irene Curie lives on Earth."], ["Marie Curie", "Earth"]),
        (["Pierre Curie came. Marie Curie came. Curie left."], ["Pierre Curie", "Marie Curie"]),
        (["Marie Curie met Irene Curie, and Curie left."], ["Marie Curie"]),
        (["Tom Baker met the Baker and Baker of Bath."], ["Tom Baker"]),
        (["Tom Baker is no baker, no baker at all. Baker wanted."], ["Tom Baker"]),
    ],
)
def test_short_form_without_unique_antecedent_is_not_linked(texts, expected):
    assert list_surface_forms(*texts, graph=PEOPLE_GRAPH) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("New York is big. York is small.", ["New York"]),
        ("They met at Yale Bowl. Bowl games began.", ["Yale Bowl"]),
        ("Jack London wrote. He never lived in London.", ["Jack London"]),
        ("They toured West New York.", []),
    ],
)
def test_short_form_last_word_of_location_is_not_a_surname(text, expected):
    graph = make_graph([(name, "on", "Earth") for name in ("New York", "Yale Bowl", "Jack London")])
    assert list_surface_forms(text, graph=graph) == expected


def test_short_form_equal_to_main_name_keeps_that_entity():
    graph = make_graph([("Ann Dover", "in", "Peru"), ("Dover", "in", "Kent")])
    assert list_mentions("Ann Dover founded Dover.", graph=graph)[-1] == ("Dover", "Dover")


def test_short_form_german_noun_is_not_a_surname():
    graph, german = make_graph([("Deutsche Bank", "in", "Hessen")]), AlignmentConfig(language="de")
    text = "Hier ist die Deutsche Bank. Er sitzt auf einer Bank."
    assert list_mentions(text, graph=graph, config=german) == [("Deutsche Bank", "Deutsche Bank")]


def test_short_form_bracketed_abbreviation_applies_within_its_document():
    graph = make_graph([("lidocaine", "causes", disease) for disease in DISEASES])
    texts = ["Acute Renal Failure (ARF) is rare, as is a heart attack (NB). ARF and NB.", "ARF."]
    assert list_mentions(*texts, graph=graph) == [
        ("Acute Renal Failure", "acute renal failure"),
        ("ARF", "acute renal failure"),
        ("heart attack", "heart attack"),
        ("ARF", "acute renal failure"),
    ]
