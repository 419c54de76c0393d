"""The document model, from raw text to facts."""

import numpy as np
import pytest
import torch

import factloom
from factloom.config.schema import AlignmentConfig, merge_settings
from factloom.supervision.splits import TEST, assign_splits
from factloom.utils.hashing import hash_unordered_pairs
from tests.support.biographies import COMPANIES, DOCUMENT_CONFIG, TOWNS, BiographyDataset
from tests.support.factories import hash_pairs, write_jsonl, write_triples

TOWN, OTHER_TOWN, COMPANY = TOWNS[3], TOWNS[4], COMPANIES[2]
BIOGRAPHY = (
    f"Odile Marchetti is a painter. In 1951 she visited {OTHER_TOWN}. "
    f"She was born in {TOWN} in 1922. She works for {COMPANY}."
)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return BiographyDataset(tmp_path_factory.mktemp("biographies"))


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def run(dataset, run_directory):
    return factloom.run(dataset.corpus, dataset.kg, run_directory, config=DOCUMENT_CONFIG)


def list_triples(facts):
    return [(fact["head_name"], fact["relation"], fact["tail"]) for fact in facts.to_pylist()]


def extract_text(run, text, threshold=0.5):
    return factloom.Extractor(run.model).extract([text], threshold)[0]


def test_run_finds_withheld_facts_across_sentences_and_no_others(run, dataset):
    triples, expected = set(list_triples(run.facts)), set(dataset.withheld)
    assert len(triples & expected) >= 0.9 * len(expected)
    assert len(triples - expected) <= 0.05 * len(expected)
    assert not triples & set(dataset.triples)
    assert run.metrics["documents"]["ap"] > 0.8
    assert run.metrics["alignment"]["relations"].keys() == {"born_in", "works_for", "birth_date"}


def test_extractor_new_entity_and_pronouns_give_typed_facts(run):
    facts = extract_text(run, BIOGRAPHY)
    assert sorted(list_triples(facts)) == [
        ("Odile Marchetti", "birth_date", "1922"),
        ("Odile Marchetti", "born_in", TOWN),
        ("Odile Marchetti", "works_for", COMPANY),
    ]
    by_relation = {fact["relation"]: fact for fact in facts.to_pylist()}
    assert {fact["head_kind"] for fact in by_relation.values()} == {"new"}
    assert by_relation["born_in"]["tail_kind"] == "known"
    date_fact = by_relation["birth_date"]
    assert (date_fact["tail_kind"], date_fact["tail_type"]) == ("value", "date")


def test_evidence_offsets_locate_passage_and_both_sentences(run):
    text = f"  \n{BIOGRAPHY}".replace("painter", "painter 🎨")
    [fact] = (x for x in extract_text(run, text).to_pylist() if x["relation"] == "born_in")
    evidence = fact["evidence"][0]
    assert text[evidence["offset"] :].startswith(passage := evidence["sentence"])
    assert passage[slice(*evidence["head_span"])] == "Odile Marchetti"
    assert passage[slice(*evidence["tail_span"])] == TOWN
    assert [text[start:end] for start, end in evidence["sentence_offsets"]] == [
        "Odile Marchetti is a painter 🎨.",
        f"She was born in {TOWN} in 1922.",
    ]


def test_extractor_batch_equals_separate_calls(run, dataset):
    texts = [BIOGRAPHY, "", "No name here.", f"{TOWN}.", dataset.texts[0], BIOGRAPHY]
    tables = factloom.Extractor(run.model).extract(texts, 0.1)
    for text, table in zip(texts, tables, strict=True):
        alone = extract_text(run, text, 0.1)
        assert sorted(list_triples(table)) == sorted(list_triples(alone))
        assert np.allclose(table["probability"], alone["probability"], atol=1e-4)


def test_extract_with_loaded_model_equals_run(run, dataset, run_directory):
    facts = factloom.extract(run_directory, dataset.corpus)
    assert sorted(list_triples(facts)) == sorted(list_triples(run.facts))
    assert np.allclose(facts["probability"], run.facts["probability"], atol=1e-4)


def test_fact_late_in_long_document_is_found_once(run):
    text = "It was a cold year. " * 300 + f"Odile Marchetti was born in {TOWN} in 1922."
    facts = [x for x in extract_text(run, text).to_pylist() if x["relation"] == "born_in"]
    assert [(fact["head_name"], fact["tail"]) for fact in facts] == [("Odile Marchetti", TOWN)]
    assert [x["offset"] for x in facts[0]["evidence"]] == [text.index("Odile")]


@pytest.mark.parametrize("separator", [" · ", ", ", " | ", "\n- "])
def test_list_of_names_gives_no_fact(run, dataset, separator):
    names = [dataset.withheld[0][0], *TOWNS[:6], *COMPANIES[:3]]
    assert not extract_text(run, separator.lstrip(" ·,|") + separator.join(names), 0.05)


def test_entity_of_wrong_type_gives_no_fact(run, dataset, tmp_path):
    def count_facts(head):
        text = f"{head} was born in {TOWN}."
        spans = {name: text.index(name) for name in (head, TOWN)}
        mentions = [{"id": x, "start": start, "end": start + len(x)} for x, start in spans.items()]
        corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"text": text, "mentions": mentions}])
        return len(factloom.extract(run.model, corpus, threshold=0.05))

    assert count_facts(dataset.withheld[0][0]) > 0
    assert count_facts(COMPANY) == 0


@pytest.mark.parametrize("negation", [" not", "n't", " never"])
def test_denied_fact_is_not_returned(run, negation):
    stated, denied = (f"Odile Marchetti was{x} born in {TOWN}." for x in ("", negation))
    assert list_triples(extract_text(run, stated)) == [("Odile Marchetti", "born_in", TOWN)]
    assert not extract_text(run, denied)


def test_probability_rises_with_distinct_documents_and_not_with_copies(run, dataset, tmp_path):
    person, _, town = dataset.withheld[0]
    sentence = f"{person} was born in {town}."

    def extract_fact(*texts):
        corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"text": text} for text in texts])
        [fact] = factloom.extract(run.model, corpus).to_pylist()
        return fact

    assert len(extract_fact(sentence, f"{sentence} It rained.")["evidence"]) == 1
    pooled = extract_fact(sentence, f"{person} is a painter. She was born in {town}.")
    assert len({evidence["document"] for evidence in pooled["evidence"]}) == 2
    assert pooled["probability"] > max(evidence["support"] for evidence in pooled["evidence"]) - 0.2


@pytest.mark.parametrize(
    ("relations", "min_examples", "expected"),
    [("birth_date", 20, {"birth_date"}), (None, 25, {"birth_date", "born_in", "works_for"})],
)
def test_run_learns_relations_that_bags_lack(tmp_path, relations, min_examples, expected):
    dataset = BiographyDataset(tmp_path, people=40)
    (path := tmp_path / "relations.txt").write_text(relations or "")
    config = merge_settings(DOCUMENT_CONFIG, {"alignment": {"min_examples": min_examples}})
    options = {"relations": relations and path, "config": config}
    notices = factloom.check(dataset.corpus, dataset.kg, **options).notices
    assert not any("birth_date" in notice for notice in notices)
    run = factloom.run(dataset.corpus, dataset.kg, tmp_path / "out", epochs=1, **options)
    assert set(run.model.fact_relations) == expected


def test_held_out_edges_change_no_weight_of_the_document_model(tmp_path):
    dataset = BiographyDataset(tmp_path, people=60)
    hashes = hash_unordered_pairs(hash_pairs(*(triple[::2] for triple in dataset.triples)))
    is_test = assign_splits(hashes, AlignmentConfig()) == TEST
    swapped = {"born_in": "works_for", "works_for": "born_in"}
    changed = [
        (head, swapped.get(relation, relation) if is_held_out else relation, tail)
        for (head, relation, tail), is_held_out in zip(dataset.triples, is_test, strict=True)
    ]
    assert changed != dataset.triples
    # Linking reads the whole graph, so the stage that learns from its types is off.
    config = merge_settings(DOCUMENT_CONFIG, {"alignment": {"new_entities": False}})

    def train_weights(triples):
        write_triples(dataset.kg / "triples.tsv", triples)
        run = factloom.run(dataset.corpus, dataset.kg, tmp_path / "out", epochs=1, config=config)
        return list(run.model.document_model.network.parameters())

    assert all(map(torch.equal, train_weights(dataset.triples), train_weights(changed)))
