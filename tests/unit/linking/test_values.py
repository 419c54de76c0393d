"""Mentions of dates and quantities."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from factloom.api.arguments import load_graph
from factloom.config.schema import AlignmentConfig, Config
from factloom.data.documents import (
    DOCUMENT_SCHEMA,
    ENTITY_SCHEMA,
    SENTENCE_SCHEMA,
    DocumentBatch,
    EntityKind,
)
from factloom.data.spans import MENTION
from factloom.data.values import DATATYPES
from factloom.io.corpus import Document
from factloom.linking.pipeline import link_corpus
from factloom.linking.values import add_value_mentions
from tests.support.factories import write_triples


def build_batch(documents, names=(), datatypes=DATATYPES):
    """Link the first occurrence of each of `names` in each sentence, then add the values."""
    sentences = [
        {"text": text, "document_index": index}
        for index, texts in enumerate(documents)
        for text in texts
    ]
    mentions = sorted(
        (sentence["document_index"], index, start, start + len(name), entity, 1)
        for index, sentence in enumerate(sentences)
        for entity, name in enumerate(names)
        if (start := sentence["text"].find(name)) >= 0
    )
    entities = [{"id": name, "name": name, "kind": EntityKind.KNOWN} for name in names]
    batch = DocumentBatch(
        DOCUMENT_SCHEMA.empty_table(),
        pa.Table.from_pylist(sentences, SENTENCE_SCHEMA),
        np.array(mentions, MENTION),
        pa.Table.from_pylist(entities, ENTITY_SCHEMA),
    )
    return add_value_mentions(batch, AlignmentConfig(), datatypes)


def list_mentions(batch):
    texts, ids = batch.sentences["text"].to_pylist(), batch.entities["id"].to_pylist()
    return [
        (texts[sentence][start:end], ids[entity])
        for _, sentence, start, end, entity, _ in batch.mentions.tolist()
    ]


@pytest.mark.parametrize(
    ("datatypes", "expected"),
    [
        (["date"], [("7 May 1867", "1867-05-07"), ("1900", "1900")]),
        (["number"], [("1500 m", "1500 m"), ("1900", "1900")]),
        ([], []),
    ],
)
def test_add_value_mentions_only_finds_the_given_datatypes(datatypes, expected):
    batch = build_batch([["No digit.", "😀 On 7 May 1867, 1500 m; 1900."]], datatypes=datatypes)
    assert list_mentions(batch) == expected
    assert set(batch.entities["type"].to_pylist()) == set(datatypes)


def test_add_value_mentions_overlap_keeps_names_and_replaces_parts_of_dates():
    texts = ["The 2004 Summer Olympics.", "Ada left on 5 March 1867.", "He read 1984."]
    batch = build_batch([texts], ["March", "2004 Summer Olympics", "Ada", "1984"])
    assert list_mentions(batch) == [
        *[(name, name) for name in ("2004 Summer Olympics", "Ada")],
        ("5 March 1867", "1867-03-05"),
        ("1984", "1984"),
    ]
    assert batch.entities["kind"].to_pylist() == [EntityKind.KNOWN] * 3 + [EntityKind.VALUE]


def test_add_value_mentions_spellings_share_a_row_only_within_a_document():
    batch = build_batch([["7 May\n1867", "May 7, 1867"], ["1867-05-07", "1,867", "1867"]])
    assert sorted(batch.entities["name"].to_pylist()) == [
        *("1,867", "1867", "1867-05-07", "7 May 1867")
    ]


@pytest.mark.parametrize("documents", [[], [["No digit."]], [["7 May", "1867"]]])
def test_add_value_mentions_no_value_spans_sentences(documents):
    assert list_mentions(build_batch(documents)) in ([], [("1867", "1867")])


WORDS = st.sampled_from(["7", "May", "1867", "–", "34", "km", "é😀", "$", "2.5", "\0"])
SENTENCES = st.lists(WORDS, max_size=8).map(" ".join)


@given(st.lists(st.lists(SENTENCES, max_size=3), max_size=3))
def test_add_value_mentions_any_text_gives_ordered_disjoint_mentions(documents):
    names = ["May", "1867 –", "km"]
    batch = build_batch(documents, names)
    left, right = batch.mentions[:-1], batch.mentions[1:]
    assert ((left["sentence"] < right["sentence"]) | (left["end"] <= right["start"])).all()
    assert list_mentions(batch) == [
        mention for texts in documents for mention in list_mentions(build_batch([texts], names))
    ]


@pytest.mark.parametrize("new_entities", [False, True])
def test_link_corpus_graph_with_dates_yields_date_mentions(tmp_path, new_entities):
    triples = [("Ada Quill", "born on", "1867-11-07"), ("Ada Quill", "born in", "Oslo")]
    graph = load_graph(write_triples(tmp_path / "triples.tsv", triples), Config())
    documents = [Document("0", "Ada Quill was born on 7 November 1867, 30 km from Oslo.")]
    [batch] = link_corpus(documents, graph, AlignmentConfig(new_entities=new_entities)).batches
    assert list_mentions(batch) == [
        ("Ada Quill", "Ada Quill"),
        ("7 November 1867", "1867-11-07"),
        ("Oslo", "Oslo"),
    ]
