"""Tests of the search, the queue and the summary of `ReviewService`."""

import json

import pytest

import factloom
from factloom.review.service import ReviewService
from tests.support.factories import write_jsonl
from tests.support.server import FACT_CODES, FACTS, SPECIAL_NAMES, write_run_directory


@pytest.fixture
def review(tmp_path):
    return ReviewService(write_run_directory(tmp_path))


def search_codes(review, **filters):
    return [fact["fact"] for fact in review.search_facts(limit=500, **filters)["facts"]]


def test_search_facts_special_characters_match_literally(review):
    for name, code in zip(SPECIAL_NAMES, FACT_CODES, strict=False):
        assert search_codes(review, entity=name) == [code]
    assert search_codes(review, entity="пЁтр") == [FACT_CODES[3]]
    assert search_codes(review, entity=".*") == search_codes(review, entity="' OR 1=1 --") == []


def test_search_facts_several_filters_intersect(review):
    codes = search_codes(review, entity="town01", relation="works_in", least=0.4, most=0.9)
    assert codes == [FACT_CODES[index] for index in (21, 41, 61)]
    assert search_codes(review, offset=98) == FACT_CODES[98:]


def test_search_facts_rejected_fact_is_last_and_filterable(review):
    review.add_verdict(FACT_CODES[7], "rejected")
    assert search_codes(review, status="rejected") == [FACT_CODES[7]] == search_codes(review)[-1:]
    assert len(search_codes(review, status="unjudged")) == 99


def test_add_verdict_on_drawn_facts_recalibrates_and_estimates_precision(review):
    initial_probability = review.get_fact(FACT_CODES[0])["probability"]
    review.log.add_draws(FACT_CODES[10:40])
    for fact, code in zip(FACTS[10:39], FACT_CODES[10:39], strict=True):
        review.add_verdict(code, "accepted" if fact["relation"] == "works_in" else "rejected")
    assert review.get_fact(FACT_CODES[0])["probability"] < initial_probability - 0.02
    summary = review.get_summary()
    assert (summary["precision"], summary["verdicts_needed"]) == (None, 1)
    review.add_verdict(FACT_CODES[39], "accepted")
    assert review.get_summary()["precision"]["estimate"] > 0.7
    assert not {fact["fact"] for fact in review.get_queue(100)} & set(FACT_CODES[10:40])


def test_manual_precision_with_skipped_fact_waits_for_its_verdict(review):
    verdicts = ["rejected"] * 3 + ["accepted", "skipped"] + ["accepted"] * 7
    for code, verdict in zip(FACT_CODES, verdicts, strict=False):
        review.add_verdict(code, verdict)
    assert review.get_summary()["precision_at"] == {}
    queue = review.get_queue(2, top_ranked=True)
    assert [fact["fact"] for fact in queue] == [FACT_CODES[4], FACT_CODES[12]]
    review.add_verdict(FACT_CODES[4], "accepted")
    assert review.get_summary()["precision_at"] == {10: 0.7}


def test_manual_precision_learned_verdicts_are_excluded(review, tmp_path):
    for index, code in enumerate(FACT_CODES[:20]):
        review.add_verdict(code, "accepted" if index < 14 else "rejected")
    (tmp_path / "metrics.json").write_text(json.dumps({"learned_verdicts": FACT_CODES[:10]}))
    assert ReviewService(tmp_path).get_summary()["precision_at"] == {10: 0.4}


def test_service_legacy_run_reads_facts_file(tmp_path):
    write_jsonl(tmp_path / "facts.jsonl", [fact | {"paths": []} for fact in FACTS])
    [fact] = ReviewService(tmp_path).get_queue(1, top_ranked=True)
    assert fact["evidence"] == [
        evidence | {"offset": None, "sentence_offsets": None} for evidence in FACTS[0]["evidence"]
    ]


def test_service_run_without_facts_returns_empty_results(tmp_path):
    write_jsonl(tmp_path / "facts.jsonl", [])
    review = ReviewService(tmp_path)
    assert review.get_queue(5) == []
    assert review.search_facts("a")["total"] == 0
    assert review.get_summary()["offered"] == 0
    assert len(factloom.export(tmp_path, tmp_path / "none.ttl")) == 0
