"""Each of a model's three parts can be replaced, and extraction then uses the replacement."""

from dataclasses import replace

import pytest

import factloom
from factloom.linking.linker import compute_alias_statistics
from factloom.model.serialization import save_model
from tests.support.factories import TINY_CONFIG, make_graph, write_jsonl


@pytest.fixture(scope="module")
def model(trained_model):
    return factloom.load(trained_model)


@pytest.fixture
def extract_facts(tmp_path_factory):
    """A function from a model and texts to each fact's score, which checks the saved model too."""

    def extract_scores(model, *texts):
        directory = tmp_path_factory.mktemp("extraction")
        corpus = write_jsonl(directory / "corpus.jsonl", [{"text": text} for text in texts])
        facts = factloom.extract(model, corpus, threshold=0)
        save_model(model, directory / "model")
        assert factloom.extract(directory / "model", corpus, threshold=0) == facts
        rows = facts.to_pylist()
        return {(row["head"], row["relation"], row["tail"]): row["score"] for row in rows}

    return extract_scores


def test_replaced_graph_gives_new_entities_and_known_facts(model, toy_dataset, extract_facts):
    texts = "Person007 works in Town01.", "Ada was born in Town02."
    known_fact, new_fact = ("Person007", "works_in", "Town01"), ("Ada", "born_in", "Town02")
    original = extract_facts(model, *texts)
    assert known_fact in original and new_fact not in original

    # "Ada" sorts first, so every entity gets another index than in the classifier's graph.
    graph = make_graph([*toy_dataset.triples, known_fact, ("Ada", "citizen_of", "Land0")])
    updated = extract_facts(replace(model, graph=graph), *texts)
    assert known_fact not in updated and new_fact in updated
    del original[known_fact]
    assert {fact: updated[fact] for fact in original} == pytest.approx(original, abs=1e-5)


def test_replaced_alias_statistics_change_the_links(model, toy_dataset, extract_facts):
    graph = make_graph([*toy_dataset.triples, ("Hope", "citizen_of", "Land0")])

    def extract_with_statistics(sample_text):
        texts, config = [sample_text] * 50, model.config.alignment
        statistics = compute_alias_statistics(texts, graph, config, model.relations)
        updated = replace(model, graph=graph, alias_statistics=statistics)
        return extract_facts(updated, "Hope works in Town01.")

    fact = "Hope", "works_in", "Town01"
    assert fact in extract_with_statistics("We met Hope in Land0.")
    assert fact not in extract_with_statistics("We all hope for rain.")


def test_replaced_classifier_gives_its_scores(model, toy_dataset, extract_facts, tmp_path):
    other = factloom.train(
        toy_dataset.data, tmp_path / "other", kg=toy_dataset.kg, epochs=1, config=TINY_CONFIG
    )
    text = "Person007 works in Town01."
    actual = extract_facts(replace(model, classifier=other.classifier), text)
    assert actual == extract_facts(other, text) != extract_facts(model, text)
