"""The merged mentions of all detectors, including those from NER and annotations."""

from importlib.util import find_spec

import pytest
from hypothesis import given
from hypothesis import strategies as st

import factloom
from factloom.config.schema import AlignmentConfig
from factloom.io.corpus import Document, Mention
from factloom.io.datasets.splits import read_dataset
from factloom.supervision.pairs import build_pair_dataset
from tests.support.factories import TINY_CONFIG, collect_all_bags, write_jsonl
from tests.support.linking import CONFIG, GRAPH, PEOPLE_GRAPH, link_texts, list_mentions

needs_spacy = pytest.mark.skipif(not find_spec("en_core_web_sm"), reason="needs en_core_web_sm")


@given(
    st.lists(
        st.sampled_from(
            ["Marie", "Curie", "Clark", "(", ")", "MC", ".", "-", "F", "and", "\n", "é"]
        ),
        max_size=25,
    )
)
def test_link_mentions_any_text_yields_disjoint_spans_within_sentences(words):
    linked = link_texts([" ".join(words), "Marie Curie " + " ".join(words)], PEOPLE_GRAPH)
    sentences, previous_end = linked.sentences["text"].to_pylist(), (0, 0)
    for _, sentence, start, end, _, _ in linked.mentions.tolist():
        assert (
            previous_end
            <= (sentence, start)
            < (sentence, end)
            <= (sentence, len(sentences[sentence]))
        )
        previous_end = sentence, end


def test_link_mentions_annotated_document_skips_name_matching():
    text = "Nothing here. Then she left York for Jordan."
    document = Document("d", text, [Mention(19, 22, "new"), Mention(28, 32, "boston")])
    bags = collect_all_bags(build_pair_dataset([document], GRAPH, CONFIG))
    assert bags.entities.to_pylist() == [
        {"id": "boston", "name": "Boston"},
        {"id": "new", "name": "she"},
    ]
    assert bags.rows.values.tolist() == [[0, 14, 18, 5, 8], [0, 5, 8, 14, 18]]


@needs_spacy
def test_link_mentions_with_ner_adds_new_names_but_no_dates():
    text = "Marie Curie met Helen Thompson in Warsaw in 1903. Later, Thompson left on Monday."
    assert list_mentions(
        text, graph=PEOPLE_GRAPH, config=AlignmentConfig(ner="en_core_web_sm")
    ) == [
        ("Marie Curie", "Marie Curie"),
        ("Helen Thompson", "new:Helen Thompson"),
        ("Warsaw", "new:Warsaw"),
        ("Thompson", "new:Helen Thompson"),
    ]


@needs_spacy
def test_run_with_ner_extracts_new_entities_but_excludes_them_from_datasets(toy_dataset, tmp_path):
    new_file = write_jsonl(tmp_path / "corpus/new.jsonl", [{"text": "Germany works in Town03."}])
    (new_file.parent / "old.jsonl").write_bytes(toy_dataset.corpus.read_bytes())
    options = {"model": "fast", "epochs": 8, "config": TINY_CONFIG, "ner": "en_core_web_sm"}
    run = factloom.run(new_file.parent, toy_dataset.kg, tmp_path / "out", **options)
    fact = {"head": "new:Germany", "relation": "works_in", "tail": "Town03"}
    assert fact in run.facts.select(list(fact)).to_pylist()
    settings = {"alignment": {"ner": "en_core_web_sm", "na_ratio": 1000}}
    factloom.align(new_file.parent, toy_dataset.kg, tmp_path / "bags", config=settings)
    splits = read_dataset(tmp_path / "bags").get_splits().values()
    assert not any("new:" in id_ for split in splits for id_ in split.entities["id"].to_pylist())
