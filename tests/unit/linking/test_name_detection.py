"""Detection of the graph's names in text."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.config.schema import AlignmentConfig
from factloom.data.documents import SentenceKind
from factloom.io.corpus import Document
from factloom.supervision.pairs import build_pair_dataset
from tests.support.factories import collect_all_bags, make_graph
from tests.support.linking import GRAPH, link_texts, list_mentions, list_surface_forms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yorkshire is far from York.", ["York"]),
        ("New York is not York's twin.", ["New York", "York"]),
        ("The Atlanta Hawks play in Atlanta.", ["Atlanta"]),
        ("Atlanta Hawks won.", []),
        ("We saw Michael Jordan. Michael Jordan left. In Jordan it rained.", ["Jordan"]),
        ("They met President Barack Obama.", ["Barack Obama"]),
        ("Atlanta Mayor Barack Obama spoke.", ["Atlanta", "Barack Obama"]),
        ("He lives in York\nJordan lives here", ["York", "Jordan"]),
        ("An Atlanta-based firm left New\nYork.", ["Atlanta", "New\nYork"]),
        ("😀 北京是中国的首都。", ["北京", "中国"]),
        ("Москва не Москвабад.", ["Москва"]),
        (unicodedata.normalize("NFD", "To Zürich."), [unicodedata.normalize("NFD", "Zürich")]),
        ("Aspirin works, so take aspirin.", ["Aspirin", "aspirin"]),
        ("He was en route 🇬🇧 to the United States.", ["United States"]),
        ("She joined Yahoo! Japan in the U.S. last year.", ["Yahoo! Japan", "U.S."]),
        ("", []),
    ],
)
def test_name_detection_fragments_of_longer_names_are_dropped(text, expected):
    assert list_surface_forms(text) == expected


def test_name_detection_across_documents_does_not_match():
    assert list_mentions("It is New", "York is old.") == [("York", "York")]


def test_name_detection_german_noun_does_not_extend_name():
    documents = [Document("d", "Der Physiker Jordan hat in Zürich Physik gelehrt.")]
    assert (
        len(collect_all_bags(build_pair_dataset(documents, GRAPH, AlignmentConfig(language="de"))))
        == 2
    )


def test_name_detection_lower_case_initial_is_not_ordinary_word():
    graph = make_graph([("eBay", "in", "Earth")])
    assert list_mentions("We sold it on eBay.", graph=graph) == [("eBay", "eBay")]


def test_name_detection_among_common_nouns_keeps_proper_names_case_sensitive():
    graph = make_graph([("Nice", "has", x) for x in ("Jordan", "actor", "poet", "film director")])
    texts = ["A nice day with Michael Jordan, Film Director."] * 40
    assert set(list_mentions(*texts, graph=graph)) == {("Film Director", "film director")}


def test_name_detection_qualified_alias_yields_name_and_qualifier():
    entities = [
        {"id": "city", "name": "Greater Sudbury", "aliases": ["Sudbury, Ontario"]},
        {"id": "capital", "name": "Washington, D.C.", "aliases": ["D.C."]},
    ]
    graph = make_graph([("city", "in", "Ontario"), ("capital", "near", "Ontario")], entities)
    assert list_mentions("He left Sudbury, Ontario for Washington, D.C. in May.", graph=graph) == [
        ("Sudbury", "city"),
        ("Ontario", "Ontario"),
        ("Washington, D.C.", "capital"),
    ]


def test_name_detection_structured_text_sets_sentence_kinds():
    sentences = link_texts(["Cities\nThey are old.\n- York\n- Atlanta\nYork\tEarth"]).sentences
    assert [SentenceKind(kind).name for kind in sentences["kind"].to_pylist()] == [
        *("HEADING", "PROSE", "LIST_ITEM", "LIST_ITEM", "TABLE_ROW")
    ]


@given(st.lists(st.sampled_from([*" .,-\n\t\xad1", "York", "New", "'s", "U.S.", "Inc", "&amp;"])))
def test_name_detection_any_text_yields_disjoint_spans_within_sentences(fragments):
    linked = link_texts(["".join(fragments)])
    sentences, previous = linked.sentences["text"].to_pylist(), (0, 0)
    for _, sentence, start, end, _, confidence in linked.mentions.tolist():
        assert previous <= (sentence, start) and 0 <= start < end <= len(sentences[sentence])
        assert 0 < confidence <= 1
        previous = sentence, end
