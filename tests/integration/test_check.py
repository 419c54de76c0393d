"""Tests of the statistics, warnings and time estimate of `check`."""

import json

import pytest

from factloom.api.diagnostics import check
from factloom.config.presets import MODELS
from factloom.config.schema import resolve_config
from factloom.errors import FactloomError
from factloom.reporting.diagnostics import Coverage, Overlap
from factloom.reporting.time_estimates import COSTS, estimate_seconds
from tests.support.factories import make_instance, write_jsonl, write_triples


def test_check_corpus_reports_counts_and_writes_nothing(toy_dataset):
    initial_paths = set(toy_dataset.directory.rglob("*"))
    result = check(toy_dataset.corpus, toy_dataset.kg, model="fast")
    assert result.corpus["documents"] == sum(map(len, toy_dataset.rows.values()))
    assert result.graph == {"triples": 470, "relations": 4, "entities": 174, "named entities": 174}
    assert {relation.id: sum(relation.facts.values()) for relation in result.relations} == {
        "born_in": 150,
        "works_in": 150,
    }
    assert result.coverage == Coverage(1, 1)
    assert [overlap.pairs for overlap in result.overlaps] == [0, 0, 0]
    assert "Left out 2 relations" in str(result)
    assert json.loads(json.dumps(result.as_dict()))["warnings"] == result.warnings
    assert set(toy_dataset.directory.rglob("*")) == initial_paths


def test_check_flawed_dataset_lists_each_warning(tmp_path):
    train = [
        make_instance("Ann", "born", "Rome", "{h} of {t}"),
        make_instance("Bo", "born", "Oslo", "{h} of {t}"),
    ]
    test = [
        make_instance("Rome", "NA", "Ann", "{t} of {h}"),
        make_instance("Cy", "died", "Oslo", "{h} in {t}"),
    ]
    write_jsonl(tmp_path / "data/train.jsonl", train)
    write_jsonl(tmp_path / "data/test.jsonl", test)
    kg = write_triples(tmp_path / "kg.tsv", [("Ann", "born", "Rome"), ("Bo", "in", "Asia")])
    result = check(data=tmp_path / "data", kg=kg)
    assert result.overlaps == [Overlap("train", "test", pairs=1, sentences=1)]
    assert result.coverage == Coverage(0, None)  # The edge within a pair does not count.
    assert [warning.split(".")[0][:45] for warning in result.warnings] == [
        "No training fact, so never predicted: died",
        "Under 10 training facts, too few to learn: bo",
        "Only 2 training facts: expect low accuracy",
        "Every training pair has a relation, so the mo",
        "No pair has a background",
        "1 pairs of test also occur in train, and are ",
    ]


def test_check_suspicious_aliases_are_listed(tmp_path):
    write_triples(tmp_path / "kg/triples.tsv", [("Boston", "near", "Salem")])
    write_jsonl(tmp_path / "kg/entities.jsonl", [{"id": "Boston", "aliases": ["The Hub", "Bean"]}])
    texts = [f"Part {number} aired on The Hub." for number in range(6)] + ["Mr Ash met Bean."]
    texts += ["Boston lies near Salem."]
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"text": text} for text in texts])
    result = check(corpus, tmp_path / "kg", config={"alignment": {"min_examples": 1}})
    assert "Ignored: The Hub" in str(result)
    assert "'Bean' to Boston in 1 documents" in str(result)


def test_check_slower_model_has_longer_time_estimate(toy_dataset):
    assert COSTS.keys() <= MODELS.keys()
    slow, fast = (
        check(data=toy_dataset.data, model=model).seconds for model in ("default", "fast")
    )
    assert slow > fast > 0


def test_check_on_error_logs_preceding_warnings(toy_dataset, tmp_path, caplog):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"text": " "}])
    with pytest.raises(FactloomError, match="no text"):
        check(corpus, toy_dataset.kg)
    assert "Skipped 1 documents that have no text" in caplog.text


@pytest.mark.parametrize("argument_names", [(), ("corpus",), ("kg",), ("corpus", "kg", "data")])
def test_check_invalid_input_combination_raises(toy_dataset, argument_names):
    with pytest.raises(FactloomError, match="Give either"):
        check(**{name: getattr(toy_dataset, name) for name in argument_names})


def test_estimate_seconds_small_dataset_costs_more_per_row():
    small_cost, large_cost = (
        estimate_seconds(resolve_config(), rows, 0) / rows for rows in (2_000, 200_000)
    )
    assert small_cost > 5 * large_cost
