"""Results do not depend on how a corpus is divided into partitions and buckets."""

import json
import logging
from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import factloom
from factloom.config.schema import merge_settings
from factloom.execution.backends import open_executor
from factloom.execution.executor import IN_MEMORY
from factloom.io.corpus import Document, Mention
from factloom.io.datasets.opennre import to_opennre_records
from factloom.io.datasets.splits import read_dataset
from factloom.nn.encoders.span_pair import SpanPairEncoder
from factloom.supervision import sampling
from factloom.supervision.pairs import build_pair_dataset
from factloom.training import finetuning
from tests.support.factories import TINY_CONFIG, collect_all_bags, read_jsonl, write_triples
from tests.support.linking import CONFIG, GRAPH
from tests.support.partitioning import assert_same_facts, use_small_partitions

# Each sentence has evidence about a name that changes how another sentence is linked.
UNLINKED_DOCUMENTS = [
    Document("", "It aired on The Hub in York."),
    Document("", "Boston grew, and Beantown was proud of the United States."),
    Document("", "Atlanta is hot. So is Georgia, says Jordan."),
    Document("", "Georgia is far from York."),
    Document("", "They saw a york and a york in Atlanta."),
    Document("", "York lies near Zürich."),
]
LINKED_DOCUMENTS = [
    Document("", "Bo saw York.", [Mention(0, 2, "bo"), Mention(7, 11, "York")]),
    Document("", "York saw Bo Li.", [Mention(0, 4, "York"), Mention(9, 14, "bo")]),
]


@given(st.lists(st.sampled_from(UNLINKED_DOCUMENTS + LINKED_DOCUMENTS), max_size=24))
@example(UNLINKED_DOCUMENTS * 6 + LINKED_DOCUMENTS)
def test_pair_dataset_in_small_partitions_matches_one_partition(documents):
    documents = [document._replace(id=str(index)) for index, document in enumerate(documents)]

    def describe_pairs(executor):
        pairs = build_pair_dataset(documents, GRAPH, CONFIG, (), None, executor)
        bags = collect_all_bags(pairs)
        fields = [*vars(pairs.alias_statistics).values()]
        fields += vars(pairs.alias_statistics.demonyms).values()
        statistics = [value.tolist() for value in fields if isinstance(value, np.ndarray)]
        assert sum(map(len, pairs.buckets)) == len(bags)  # no pair is in two buckets
        return pairs.summary, statistics, list(to_opennre_records(bags)), bags.entities.to_pylist()

    expected = describe_pairs(IN_MEMORY)
    with use_small_partitions(batch_characters=70, bucket_rows=8), open_executor() as executor:
        assert describe_pairs(executor) == expected


@pytest.mark.parametrize("settings", [{"max_sentences": 1, "na_ratio": 0.5}, {"max_rows": 400}])
def test_align_in_small_partitions_samples_the_same_dataset(
    toy_dataset, tmp_path, settings, monkeypatch
):
    def align_and_read(out):
        config = {"alignment": settings}
        summary = factloom.align(toy_dataset.corpus, toy_dataset.kg, out, config=config)
        splits = read_dataset(out).get_splits().values()
        assert [bags.count_items() for bags in splits] == list(summary["splits"].values())
        assert len(list(out.iterdir())) == 7  # five files, the marker and the receipt
        return summary, [sorted(map(json.dumps, to_opennre_records(bags))) for bags in splits]

    monkeypatch.setattr(sampling, "MIN_FACTS_PER_RELATION", 10)
    expected = align_and_read(tmp_path / "whole")
    with use_small_partitions():
        assert align_and_read(tmp_path / "partitioned") == expected


def test_run_with_max_rows_keeps_rare_relations_and_holds_out_every_test_pair(
    toy_dataset, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(sampling, "MIN_FACTS_PER_RELATION", 20)
    triples = [
        (head, "rare" if head < "Person015" else relation, tail)
        for head, relation, tail in toy_dataset.triples
    ]
    inputs = toy_dataset.corpus, write_triples(tmp_path / "triples.tsv", triples[20:])
    settings = {"min_examples": 1}
    factloom.align(*inputs, tmp_path / "full", config={"alignment": settings})
    full = read_dataset(tmp_path / "full")
    config = merge_settings(TINY_CONFIG, {"alignment": settings | {"max_rows": 200}})
    with caplog.at_level(logging.WARNING):
        run = factloom.run(*inputs, tmp_path / "out", model="fast", epochs=1, config=config)

    def compute_trained_fraction(relation):
        pair_hashes = full.train.pair_hashes[full.train.reindex_labels((relation,)).labels.row_ids]
        return np.isin(pair_hashes, run.model.classifier.trained_pair_hashes).mean()

    assert "alignment.max_rows" in caplog.text
    assert run.metrics["alignment"]["splits"]["train"]["rows"] < len(full.train.rows.values) / 3
    assert 0 < run.metrics["pairs"] < len(full.test)
    assert compute_trained_fraction("rare") > 2 * compute_trained_fraction("born_in")
    assert not run.model.classifier.find_leaked_pairs(full.test).any()


def test_extract_in_small_partitions_finds_the_same_facts(toy_dataset, trained_model, tmp_path):
    inputs = trained_model, toy_dataset.corpus
    expected = factloom.extract(*inputs, threshold=0)
    with use_small_partitions():
        actual = factloom.extract(*inputs, tmp_path / "facts.jsonl", threshold=0)
    assert_same_facts(actual, expected)
    assert read_jsonl(tmp_path / "facts.jsonl") == actual.to_pylist()
    assert {path.name for path in tmp_path.iterdir()} == {"facts.jsonl", ".facts.jsonl.factloom"}


def test_run_encodes_each_row_once_in_one_batch_with_its_sentence(
    toy_dataset, transformer, tmp_path, monkeypatch
):
    encoded_counts, forward = Counter(), SpanPairEncoder.forward

    def count_rows(encoder, tokens):
        if not encoder.training:
            sentences = np.split(tokens.ids, np.cumsum(tokens.lengths)[:-1])
            encoded_counts.update(rows=len(tokens), sentences=len(set(map(tuple, sentences))))
        return forward(encoder, tokens)

    monkeypatch.setattr(SpanPairEncoder, "forward", count_rows)
    monkeypatch.setattr(finetuning, "MIN_BATCHES", 20)
    training = {"decoys": 0, "cross_fit": False}
    config = merge_settings(
        TINY_CONFIG, {"encoder": {"transformer": transformer}, "training": training}
    )
    config["documents"] = {"enabled": False}
    options = {"model": "default", "epochs": 1, "threshold": 0, "config": config}
    with use_small_partitions():
        run = factloom.run(toy_dataset.corpus, toy_dataset.kg, tmp_path / "out", **options)
    summary = run.metrics["alignment"]
    assert encoded_counts == {"rows": summary["rows"], "sentences": summary["sentences"]}
    assert_same_facts(
        run.facts, factloom.extract(tmp_path / "out", toy_dataset.corpus, threshold=0)
    )
