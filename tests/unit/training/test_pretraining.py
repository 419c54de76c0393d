"""Pretraining of the fusion head on the graph alone."""

import random

import numpy as np

import factloom
from factloom.config.schema import merge_settings, resolve_config
from factloom.features.extractor import GraphFeatureExtractor
from factloom.model.model import assign_folds
from factloom.nn.architecture import Architecture
from factloom.training.pretraining import PretrainingData
from factloom.utils.hashing import hash_unordered_pairs
from tests.support.factories import (
    TINY_CONFIG,
    hash_pairs,
    make_graph,
    make_instance,
    write_jsonl,
    write_triples,
)
from tests.support.networks import make_bags


def test_unlabeled_pairs_cooccur_in_training_sentences_and_exclude_scored_fold(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("factloom.training.pretraining.MIN_FACTS", 1)
    graph = make_graph([("Ada", "p", "Rome"), ("Bob", "p", "Oslo"), ("Eve", "p", "Lima")])
    rows = [make_instance("Ada", "p", "Rome", "We saw {h} in {t} with Bob and Eve.")]
    train, held_out = make_bags(rows, tmp_path), hash_unordered_pairs(hash_pairs(("Eve", "Ada")))
    config = resolve_config({"model": "fast"})
    spec = Architecture.from_config(config).features
    extractor = GraphFeatureExtractor.fit(graph, train, held_out, held_out, config, spec)
    data = PretrainingData.from_bags(extractor, train, held_out)

    def get_pair_ids(data):
        return set(map(tuple, np.take(graph.entities["id"], data.unlabeled_pairs).tolist()))

    expected = {("Ada", "Bob"), ("Rome", "Bob"), ("Rome", "Eve"), ("Bob", "Eve")}
    expected |= {pair[::-1] for pair in expected}
    assert get_pair_ids(data) == get_pair_ids(data.exclude_fold(0, 1)) == expected
    folds = {pair: assign_folds(hash_unordered_pairs(hash_pairs(pair)), 2) for pair in expected}
    for fold in (0, 1):
        unscored = {pair for pair in expected if folds[pair] != fold}
        assert get_pair_ids(data.exclude_fold(fold, 2)) == unscored


def test_pretraining_generalizes_to_types_that_no_training_pair_has(tmp_path):
    """The training pairs have bands and firms, and the test pairs orchestras and mines."""
    rng, triples, rows = random.Random(0), [], {"train": [], "test": []}
    relations = {
        "band": "plays_in",
        "firm": "works_for",
        "orchestra": "plays_in",
        "mine": "works_for",
    }
    for index in range(6000):
        tail_type = rng.choice(list(relations))
        fact = f"Person{index:04}", relations[tail_type], f"{tail_type}{rng.randrange(100):02}"
        triples.append(fact)
        if index < 600:
            split = "train" if tail_type in ("band", "firm") else "test"
            rows[split].append(make_instance(*fact, "{h} and {t}"))
    for split, records in rows.items():
        for record in records:  # so that the name does not reveal the type
            name = record["t"]["name"]
            record["text"] = record["text"].replace(name, "X" * len(name))
            record["t"]["name"] = "X" * len(name)
        write_jsonl(tmp_path / f"data/{split}.jsonl", records)
    write_triples(tmp_path / "kg/triples.tsv", triples)
    entities = [
        {"id": f"{tail_type}{index:02}", "types": [tail_type]}
        for tail_type in relations
        for index in range(100)
    ]
    write_jsonl(tmp_path / "kg/entities.jsonl", entities)

    def measure_ap(graph_facts):
        settings = {"background": {"relations": False}, "words": {"mask_names": True}}
        config = merge_settings(TINY_CONFIG, settings | {"training": {"graph_facts": graph_facts}})
        options = {"kg": tmp_path / "kg", "model": "fast", "epochs": 2, "config": config}
        model = factloom.train(tmp_path / "data", tmp_path / "model", **options)
        return factloom.evaluate(model, tmp_path / "data/test.jsonl")["ap"]

    assert measure_ap(0) < 0.8 < 0.95 < measure_ap(1)
