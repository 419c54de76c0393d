"""Detection of the names that the graph lacks, through `link_corpus`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.api.arguments import load_graph
from factloom.api.run import EXAMPLE_DIRECTORY
from factloom.config.schema import AlignmentConfig, resolve_config
from factloom.data.documents import EntityKind
from factloom.data.spans import compute_global_offsets
from factloom.data.values import DATE
from factloom.io.corpus import Document, Mention, read_corpus
from factloom.linking.new_entities import add_new_entities
from factloom.linking.pipeline import link_corpus
from factloom.linking.values import add_value_mentions
from tests.support.entities import (
    CONFIG,
    GRAPH,
    link_training_corpus,
    link_with_model,
    list_ids,
    list_rows,
)
from tests.support.factories import make_graph

WORDS = [
    *["Odile", "Marchetti", "Baraton", "Nordavia", "University", "Placid", "OM", "J", "The", "May"],
    *["of", "de", "was", "7", "北", "é", ",", ".", "-", "(", ")", '"', "'", "\n", "\n\n", "\t"],
]
TEXTS = st.lists(
    st.tuples(st.sampled_from(WORDS), st.sampled_from(["", " ", " "])), max_size=25
).map(lambda pairs: "".join(word + space for word, space in pairs))


def list_new_names(text, **options):
    return [name for name, id_ in list_ids(text, **options) if id_.startswith("new:")]


def test_add_new_entities_short_text_yields_typed_entities():
    rows = list_rows(link_with_model("Odile Marchetti was born in Kyoto.", independent=True))
    assert [(row["id"], row["name"], row["kind"], row["type"]) for row in rows] == [
        ("new:Odile Marchetti", "Odile Marchetti", EntityKind.NEW, "person"),
        ("new:Kyoto", "Kyoto", EntityKind.NEW, "city"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She met a Kenyan baker.", ["Kenyan"]),
        ("She left in March and returned on Monday.", []),
        ("She met Theresa May there.", ["Theresa May"]),
        ("She met Jean-Luc de Varga and J. R. Moss.", ["Jean-Luc de Varga", "J. R. Moss"]),
        ("She works at the University of Dolaford now.", ["University of Dolaford"]),
        ("She saw Kyoto, Osaka and Nara.", ["Kyoto", "Osaka", "Nara"]),
        ('She sang "Love Me or Leave Me" twice.', ["Love Me or Leave Me"]),
        ("She met Prime Minister Ada Moss and Dr. Varga.", ["Ada Moss", "Varga"]),
        ("She met the Town Commissioner and Stephen King.", ["Stephen King"]),
        ('She met Ada "Addie" Moss there.', ['Ada "Addie" Moss']),
        ("She met the Mayor of Kyoto.", ["Kyoto"]),
        ("She joined Pellam, Inc. in Kyoto.", ["Pellam, Inc.", "Kyoto"]),
        ("She saw Kyoto on TV, and a sign with Ltd. on it.", ["Kyoto"]),
        ('She said "we all saw Nagasaki. The town was calm."', ["Nagasaki"]),
        ("Yesterday Ada Moss left.", ["Ada Moss"]),
        ("The Baker was there.", []),
        ("Baraton Opens Research Campus", []),
    ],
)
def test_add_new_entities_text_yields_expected_names(text, expected):
    assert list_new_names(text) == expected


def test_add_new_entities_wrapped_name_has_no_line_break():
    text = "After many years in the town, she finally met the actor Odile\nMarchetti there."
    assert list_ids(text) == [("Odile\nMarchetti", "new:Odile Marchetti")]


def test_add_new_entities_qualified_alias_yields_two_links():
    assert list_ids("She was born in Baraton, Nordavia.") == [
        ("Baraton", "Baraton"),
        ("Nordavia", "Nordavia"),
    ]


def test_add_new_entities_dotted_acronym_joins_its_full_name():
    ids = list_ids("She left Varga Sellmann early. The firm V.S. was sold.")
    assert ids == [("Varga Sellmann", "new:Varga Sellmann"), ("V.S.", "new:Varga Sellmann")]


def test_add_new_entities_german_text_skips_common_nouns():
    text = "Die junge Physikerin Odile Marchetti kaufte im Herbst ein Haus mit Garten in Baraton."
    config = AlignmentConfig(new_entities=True, language="de")
    rows = list_rows(link_corpus([Document("d", text)], GRAPH, config).batches)
    assert [row["id"] for row in rows] == ["new:Odile Marchetti", "Baraton"]


def test_add_new_entities_annotated_document_is_unchanged():
    document = Document("d", "Odile Marchetti saw Placid in Kyoto.", [Mention(20, 26, "Placid")])
    assert list_ids(document, "She saw Osaka.") == [("Placid", "Placid"), ("Osaka", "new:Osaka")]


def test_add_new_entities_value_mention_is_not_overlapped():
    [batch] = link_with_model("She saw Odile 3 May 1999 Kyoto.", config=AlignmentConfig())
    batch = add_value_mentions(batch, CONFIG, [DATE])
    model = link_training_corpus().entity_model
    batch, _, _ = add_new_entities(batch, np.ones(1, bool), model, GRAPH, CONFIG)
    assert [row["text"] for row in list_rows([batch])] == ["Odile", "3 May 1999", "Kyoto"]


def test_link_corpus_new_entities_off_fits_no_model():
    corpus = link_corpus(
        [Document("d", "She saw Kyoto.")], GRAPH, AlignmentConfig(new_entities=False)
    )
    assert corpus.entity_model is None
    assert list_rows(corpus.batches) == []


@pytest.mark.parametrize("independent", [False, True])
@given(st.lists(st.tuples(TEXTS, st.none() | TEXTS), max_size=3))
def test_link_corpus_any_text_yields_disjoint_mentions_of_used_entities(independent, entries):
    documents = [Document(str(i), text, None, title) for i, (text, title) in enumerate(entries)]
    fitted = link_corpus(documents, GRAPH, CONFIG, independent=independent).batches
    for batch in [*fitted, *link_with_model(*documents, independent=independent)]:
        starts, ends = (compute_global_offsets(batch.mentions, name) for name in ("start", "end"))
        assert (starts < ends).all() and (ends[:-1] <= starts[1:]).all()
        assert set(batch.mentions["entity"]) == set(range(len(batch.entities)))
        assert all(
            0 < row["confidence"] <= 1 and "\n" not in row["name"] for row in list_rows([batch])
        )


@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_link_corpus_independent_texts_match_each_text_alone(texts):
    expected = [pair for text in texts for pair in list_ids(text, independent=True)]
    assert list_ids(*texts, independent=True) == expected


def test_link_corpus_common_noun_graph_adds_no_capitalized_names():
    graph = make_graph([("aspirin", "treats", "fever")])
    texts = [f"In Group B, {count} doses of aspirin reduced fever." for count in range(60)]
    batches = link_corpus([Document(text, text) for text in texts], graph, CONFIG).batches
    assert {row["id"] for row in list_rows(batches)} == {"aspirin", "fever"}


def test_link_corpus_small_corpus_joins_no_names_across_a_preposition():
    corpus, config = read_corpus(EXAMPLE_DIRECTORY / "corpus.jsonl"), resolve_config()
    batches = link_corpus(corpus, load_graph(EXAMPLE_DIRECTORY / "kg", config), CONFIG).batches
    new_ids = {row["id"] for row in list_rows(batches) if row["id"].startswith("new:")}
    assert "new:Nantes" in new_ids
    assert not [name for name in new_ids if {"by", "to", "and"} & set(name.split())]


def test_link_corpus_opening_pronoun_denotes_the_title():
    text = "He moved to Nordavia. He was a baker."
    titles = "Bill Clanton", "Odile Marchetti", None
    actual = [list_ids(Document("d", text, title=title))[0] for title in titles]
    assert actual[:2] == [("He", "clanton"), ("He", "new:Odile Marchetti")]
    assert actual[2][0] == "Nordavia"
