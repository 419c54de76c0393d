"""Tests of how a new run uses the stored verdicts as training labels."""

import json

import numpy as np

import factloom
from factloom.config.schema import AlignmentConfig
from factloom.io.verdict_store import VerdictStore
from factloom.review.service import ReviewService
from factloom.supervision.splits import TRAIN, assign_splits
from factloom.utils.hashing import hash_strings, hash_unordered_pairs
from tests.support.factories import TINY_CONFIG, read_jsonl, write_jsonl, write_triples
from tests.support.server import get_fact_code, make_fact


def test_relabeling_rejected_fact_overrides_mined_rule(tmp_path):
    """`spouse` is symmetric, so a rule implies each missing direction unless it is rejected."""
    couples = [(f"Ann{index:02}", f"Bob{index:02}") for index in range(60)]
    triples = [(ann, "spouse", bob) for ann, bob in couples]
    triples += [(bob, "spouse", ann) for ann, bob in couples[:50]]
    kg = write_triples(tmp_path / "kg.tsv", triples)
    documents = [{"text": f"{ann} wed {bob}."} for ann, bob in couples]
    corpus = write_jsonl(tmp_path / "corpus.jsonl", documents)
    directory, options = tmp_path / "run", {"model": "fast", "epochs": 1, "config": TINY_CONFIG}
    [initial_count] = factloom.run(corpus, kg, directory, **options).model.classifier.example_counts

    store = VerdictStore(directory / "verdicts.sqlite")
    for ann, bob in couples[50:]:
        store.add_verdict(make_fact(bob, "spouse", ann, 0.9), False)
    rerun = factloom.run(corpus, kg, directory, **options)
    assert rerun.model.classifier.example_counts == [
        rerun.metrics["alignment"]["splits"]["train"]["facts"]
    ]
    assert rerun.model.classifier.example_counts[0] < initial_count


def test_relabeling_new_run_keeps_and_learns_verdicts(toy_dataset, tmp_path):
    """The graph lacks a third of its facts. The first of them is rejected, the rest accepted."""
    graph_triples = [triple for index, triple in enumerate(toy_dataset.triples) if index % 9 > 2]
    kg = write_triples(tmp_path / "kg.tsv", graph_triples)
    directory, options = tmp_path / "run", {"model": "fast", "epochs": 3, "config": TINY_CONFIG}
    first_run = factloom.run(toy_dataset.corpus, kg, directory, **options)
    missing_triples = [
        triple
        for triple in toy_dataset.triples
        if triple not in graph_triples and triple[1].endswith("_in")
    ]
    judged_facts = [make_fact(*triple, 0.5) for triple in missing_triples]
    judged_codes = list(map(get_fact_code, judged_facts))
    absent_fact = make_fact("Nobody", "born_in", "Nowhere", 0.9)  # in neither corpus nor graph
    store = VerdictStore(directory / "verdicts.sqlite")
    for fact in [*judged_facts, absent_fact]:
        store.add_verdict(fact, fact is not judged_facts[0])
    verdicts = store.read_verdicts()

    rerun = factloom.run(toy_dataset.corpus, kg, directory, **options)
    assert store.read_verdicts() == verdicts
    entity_hashes = np.array([hash_strings([head, tail]) for head, _, tail in missing_triples])
    is_training = assign_splits(hash_unordered_pairs(entity_hashes), AlignmentConfig()) == TRAIN
    learned_codes = set(np.array(judged_codes)[is_training].tolist())
    metrics = json.loads((directory / "metrics.json").read_text())
    assert set(metrics["learned_verdicts"]) == learned_codes
    added_count = sum(rerun.model.classifier.example_counts) - sum(
        first_run.model.classifier.example_counts
    )
    assert added_count == is_training[1:].sum()
    assert rerun.metrics["facts"] == first_run.metrics["facts"]  # The test split is unchanged.

    output_facts = read_jsonl(directory / "facts.jsonl")
    probabilities = {get_fact_code(fact): fact["probability"] for fact in output_facts}
    assert judged_codes[0] not in probabilities and get_fact_code(absent_fact) not in probabilities
    assert {probabilities[code] for code in probabilities.keys() & verdicts} == {1}
    exported = factloom.export(directory, accepted=True).to_pylist()
    assert set(map(get_fact_code, exported)) == {*judged_codes[1:], get_fact_code(absent_fact)}

    # A verdict that the model was trained on does not count towards the precision estimate.
    assert len(learned_codes) > 30 > len(judged_codes) - len(learned_codes)
    assert rerun.metrics["precision_of_new_facts"] is None
    assert ReviewService(directory).get_summary()["verdicts_needed"] >= 30 - (~is_training).sum()
