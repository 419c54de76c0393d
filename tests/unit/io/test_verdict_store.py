"""What a run stores: verdict origins, the verdicts of sheets, and the schema version."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
import pytest

import factloom
from factloom.io.verdict_store import SCHEMA_VERSION, VerdictStore
from factloom.review.service import ReviewService
from tests.support.factories import write_jsonl
from tests.support.server import FACTS, get_fact_code, make_fact, write_run_directory

VERSION_0_SCHEMA = """
CREATE TABLE facts (fact TEXT PRIMARY KEY, head TEXT, relation TEXT, tail TEXT, record TEXT);
CREATE TABLE verdicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, fact TEXT NOT NULL REFERENCES facts,
    accepted INTEGER, time TEXT DEFAULT CURRENT_TIMESTAMP
);
"""


@pytest.fixture
def run(tmp_path):
    return write_run_directory(tmp_path / "run")


@pytest.fixture
def store(run):
    return VerdictStore(run / "verdicts.sqlite")


def write_answers(path, answers):
    return write_jsonl(
        path, [{"fact": code, "verdict": verdict} for code, verdict in answers.items()]
    )


def execute_query(store, query):
    with closing(sqlite3.connect(store.path)) as database, database:
        return database.execute(query).fetchall()


def test_refit_precision_uses_only_drawn_facts(run, tmp_path):
    picked = write_answers(
        tmp_path / "codes.jsonl", dict.fromkeys(map(get_fact_code, FACTS[:30]), True)
    )
    assert factloom.refit(run, picked).precision is None
    with pytest.raises(factloom.FactloomError, match="picked do not count"):
        factloom.export(run, precision=0.8)
    drawn = factloom.ask(run, count=30)["fact"].to_pylist()
    factloom.refit(run, write_answers(tmp_path / "drawn.jsonl", dict.fromkeys(drawn, False)))
    assert factloom.refit(run).precision.facts == len(factloom.export(run))


def test_refit_rows_with_ids_are_picked_with_or_without_a_run(run, tmp_path):
    factloom.ask(run, count=100)
    sheet = write_jsonl(tmp_path / "ids.jsonl", [fact | {"verdict": "yes"} for fact in FACTS[:30]])
    for facts in (run, pa.Table.from_pylist(FACTS)):
        result = factloom.refit(facts, sheet)
        assert (result.verdicts, result.precision) == (30, None)


def test_add_verdict_picked_fact_is_not_drawn_and_corrected_fact_stays_drawn(run):
    review = ReviewService(run)
    first, second, third = (fact["fact"] for fact in review.get_queue(3))
    review.add_verdict(first, "accepted")
    review.add_verdict(first, "rejected", picked=True)
    review.add_verdict(second, "accepted", picked=True)
    ReviewService(run).add_verdict(third, "accepted")  # another process
    assert review.log.read_history().origins == {first: "drawn", second: "picked", third: "drawn"}
    assert review.get_summary()["verdicts_needed"] == 28


@pytest.mark.parametrize("function", [factloom.ask, factloom.refit, factloom.export])
def test_add_sheets_repeated_sheet_is_stored_once_and_can_be_corrected(
    run, store, tmp_path, function
):
    first, second, third, fourth = map(get_fact_code, FACTS[:4])
    absent = get_fact_code(make_fact("a", "b", "c", 1))
    answers = {first: False, second: False, third: False, fourth: None, absent: False}
    sheet = write_answers(tmp_path / "sheet.jsonl", answers)
    for _ in range(2):
        function(run, verdicts=[sheet, sheet])
    assert store.read_rejected() == {first, second, third, absent}
    assert len(store.read_history().entries) == 4
    function(run, verdicts=write_answers(sheet, {first: True, second: None}))
    assert store.read_verdicts() == {first: True, third: False, absent: False}


def test_add_sheets_stored_sheet_does_not_override_a_later_verdict(run, tmp_path):
    sheet = write_answers(tmp_path / "sheet.jsonl", {get_fact_code(FACTS[0]): True})
    factloom.refit(run, sheet)
    ReviewService(run).add_verdict(get_fact_code(FACTS[0]), "rejected")
    assert len(factloom.export(run, accepted=True, verdicts=sheet)) == 0


def test_add_sheets_refused_sheet_stores_nothing(run, store, tmp_path):
    foreign = write_answers(tmp_path / "foreign.jsonl", {"f0": True})
    with pytest.raises(factloom.FactloomError, match="No judged fact"):
        factloom.refit(run, foreign)
    store.add_verdict(FACTS[1], False)
    sheet = write_answers(
        tmp_path / "sheet.jsonl", dict.fromkeys(map(get_fact_code, FACTS[:2]), True)
    )
    with pytest.raises(factloom.InputError, match="both yes and no"):
        factloom.refit(run, sheet)
    assert store.read_verdicts() == {get_fact_code(FACTS[1]): False}


def test_add_sheets_read_only_run_applies_the_sheet_to_one_command(
    run, store, tmp_path, monkeypatch, caplog
):
    store.add_verdict(FACTS[0], False)
    content = store.path.read_bytes()
    monkeypatch.setattr("os.access", lambda *_: False)  # chmod does not restrict root
    sheet = write_answers(tmp_path / "sheet.jsonl", {get_fact_code(FACTS[1]): False})
    assert len(factloom.ask(run, count=100, verdicts=sheet)) == 98
    assert "read-only" in caplog.text and store.path.read_bytes() == content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"], ids=["manual", "ask"])
def test_add_sheets_generated_sheet_is_drawn_without_recorded_draws(run, store, tmp_path, encoding):
    rows = [
        f'{get_fact_code(fact)},{"yn"[index % 2]},h,r,t,"One.\nTwo, too."'
        for index, fact in enumerate(FACTS[:30])
    ]
    sheet = tmp_path / "old.csv"
    sheet.write_text("\r\n".join(["fact,verdict,head,relation,tail,sentences", *rows]), encoding)
    assert factloom.refit(run, sheet).precision is not None
    assert store.read_verdicts() == {
        get_fact_code(fact): index % 2 == 0 for index, fact in enumerate(FACTS[:30])
    }


def test_verdict_store_version_0_is_read_unchanged_and_migrated_on_write(run, store):
    judged = [(fact, True) for fact in FACTS[:40]] + [(FACTS[0], False), (FACTS[50], None)]
    with closing(sqlite3.connect(store.path)) as database, database:
        database.executescript(VERSION_0_SCHEMA)
        for fact, accepted in judged:
            row = (
                get_fact_code(fact),
                fact["head"],
                fact["relation"],
                fact["tail"],
                json.dumps(fact),
            )
            database.execute("REPLACE INTO facts VALUES (?, ?, ?, ?, ?)", row)
            insert = "INSERT INTO verdicts (fact, accepted) VALUES (?, ?)"
            database.execute(insert, (get_fact_code(fact), accepted))
    content, query = store.path.read_bytes(), "SELECT id, fact, accepted, time FROM verdicts"
    rows, result = execute_query(store, query), factloom.refit(run)
    assert store.path.read_bytes() == content
    assert (result.verdicts, result.precision) == (40, None)
    assert len(result.facts) > sum(fact["probability"] >= 0.5 for fact in FACTS)  # they still refit

    with ThreadPoolExecutor(4) as clients:
        list(clients.map(lambda fact: store.add_verdict(fact, None), FACTS[60:64]))
    assert execute_query(store, "PRAGMA user_version") == [(SCHEMA_VERSION,)]
    assert execute_query(store, query)[: len(rows)] == rows
    assert factloom.refit(run) == result
    assert (
        store.delete_verdict(41)
        and store.read_judged_facts()
        and store.read_verdicts()[get_fact_code(FACTS[0])] is True
    )


def test_verdict_store_newer_schema_is_refused(run, store):
    execute_query(store, f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    for call in (lambda: factloom.export(run), lambda: store.add_verdict(FACTS[0], True)):
        with pytest.raises(factloom.InputError, match="Upgrade factloom"):
            call()
