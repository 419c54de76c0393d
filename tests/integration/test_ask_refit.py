"""Tests of `ask` and `refit` with sheets and with a run's stored verdicts."""

import csv
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import factloom
from factloom.io.verdict_store import VerdictStore
from factloom.review.service import ReviewService
from tests.support.calibration import generate_miscalibrated_facts, write_judged_sheets
from tests.support.factories import TINY_CONFIG, read_jsonl, run_command, write_jsonl, write_triples
from tests.support.server import FACT_CODES, FACTS, get_fact_code, write_run_directory


def test_refit_without_verdicts_has_no_precision():
    facts, _ = generate_miscalibrated_facts(200)
    with pytest.raises(factloom.FactloomError, match=r"requires 30 verdicts.*there are 0\."):
        factloom.refit(facts, (), precision=0.9)
    assert factloom.refit(facts, ()).precision is None


def test_refit_sheet_of_other_facts_raises(tmp_path):
    facts, true_codes = generate_miscalibrated_facts(200)
    [sheet] = write_judged_sheets(facts[:100], true_codes, tmp_path, 1)
    with pytest.raises(factloom.FactloomError, match="No judged fact occurs in `facts`"):
        factloom.refit(facts[100:], sheet)


def test_ask_and_refit_judged_sheet_as_output_raises(tmp_path):
    facts, true_codes = generate_miscalibrated_facts(200)
    [sheet] = write_judged_sheets(facts[:100], true_codes, tmp_path, 1)
    with pytest.raises(factloom.InputError, match="not an unchanged output"):
        factloom.ask(facts, sheet)
    with pytest.raises(factloom.InputError, match="is the input, or is inside it"):
        factloom.refit(facts, sheet, sheet)
    with pytest.raises(factloom.InputError, match="not an unchanged output"):
        factloom.refit(facts, (), sheet)
    assert len(factloom.ask(facts[:100], verdicts=sheet)) == 0


def test_refit_duplicate_facts_count_once_and_strings_keep_their_type(tmp_path):
    fields = {"score": 0.9, "probability": 0.9, "tail_name": "1984-01-02"}
    facts = [{"head": "007", "relation": "p", "tail": tail, **fields} for tail in "aab"]
    path, sheet = write_jsonl(tmp_path / "facts.jsonl", facts), tmp_path / "sheet.csv"
    sheet.write_text("head,relation,tail,verdict,note\n007,p,a,0.0\n,,,,hm")
    assert len(factloom.ask(path)) == 2
    [fact] = factloom.refit(path, sheet, threshold=0, asked_from=path).facts.to_pylist()
    assert (fact["head"], fact["tail"], fact["tail_name"]) == ("007", "b", "1984-01-02")
    assert fact == factloom.refit(path, sheet, threshold=0).facts.to_pylist()[0]


def test_refit_command_edited_sheet_keeps_only_accepted_of_judged_facts(toy_dataset, tmp_path):
    triples = [triple for index, triple in enumerate(toy_dataset.triples) if index % 5]
    kg, directory = write_triples(tmp_path / "kg.tsv", triples), tmp_path / "run"
    run = factloom.run(
        toy_dataset.corpus, kg, directory, model="fast", epochs=8, config=TINY_CONFIG
    )
    assert run.metrics["precision_of_new_facts"] is None
    sheet, output_path = tmp_path / "sheet.csv", tmp_path / "facts.jsonl"
    assert run_command("ask", directory, "--out", sheet, "--count", 40).returncode == 0
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    assert len(rows) == 40 and all(row["head"] in row["sentences"] for row in rows)
    true_triples = set(toy_dataset.triples)
    verdicts = {
        row["fact"]: (row["head"], row["relation"].replace(" ", "_"), row["tail"]) in true_triples
        for row in rows
    }
    verdicts[rows[0]["fact"]] = False
    lines = ["My review", "Fact;Verdict", *(f"{code};{label}" for code, label in verdicts.items())]
    sheet.write_text("\r\n".join(lines), "utf-8-sig")

    result = run_command(
        "refit", directory, "--verdicts", sheet, "--out", output_path, "--threshold", 0
    )
    assert "90% interval" in result.stdout
    facts = read_jsonl(output_path)
    output_codes = set(map(get_fact_code, facts))
    assert {code: code in output_codes for code in verdicts} == verdicts
    assert all(fact["evidence"] for fact in facts)
    accepted_facts = factloom.refit(output_path, sheet, threshold=1).facts.to_pylist()
    assert accepted_facts == facts[: sum(verdicts.values())]


@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
@pytest.mark.parametrize("function", [factloom.refit, factloom.export])
def test_refit_applied_twice_is_idempotent(tmp_path, function, extension):
    def compute_facts(source, **options):
        result = function(source, **options)
        return (result.facts if function is factloom.refit else result).to_pylist()

    directory, path = write_run_directory(tmp_path / "run"), tmp_path / f"refitted.{extension}"
    codes = factloom.ask(directory, count=60)["fact"].to_pylist()
    rows = [{"fact": code, "verdict": index % 4 > 0} for index, code in enumerate(codes)]
    sheet = write_jsonl(tmp_path / "sheet.jsonl", rows)
    expected = compute_facts(directory, out=path, verdicts=sheet)
    assert any(fact["probability"] != fact["model_probability"] for fact in expected)
    for source in (path, shutil.copy(path, directory)):
        for sheets in ([sheet], []) if function is factloom.refit else ([sheet],):
            assert compute_facts(source, verdicts=sheets) == expected
    assert factloom.refit(path, asked_from=directory) == factloom.refit(directory)
    with pytest.raises(factloom.FactloomError, match="already refitted"):
        factloom.refit(path, sheet, precision=0.9)


def test_ask_and_refit_run_directory_applies_stored_verdicts(tmp_path):
    ReviewService(write_run_directory(tmp_path)).add_verdict(FACT_CODES[0], "rejected")
    assert FACT_CODES[0] not in factloom.ask(tmp_path, count=100)["fact"].to_pylist()
    assert len(factloom.refit(tmp_path, threshold=0).facts) == 99
    sheet = write_jsonl(tmp_path / "sheet.jsonl", [{"fact": FACT_CODES[0], "verdict": "yes"}])
    with pytest.raises(factloom.InputError, match="both yes and no"):
        factloom.export(tmp_path, verdicts=sheet)


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from([True, False, None, "undo"])), max_size=9)
)
def test_stored_verdicts_after_any_undos_keep_latest_label(actions):
    with tempfile.TemporaryDirectory() as directory:
        store, entries = VerdictStore(Path(directory, "verdicts.sqlite")), []
        for index, label in actions:
            if label != "undo":
                entries.append((store.add_verdict(FACTS[index], label), FACT_CODES[index], label))
            elif entries:
                verdict_id, _, _ = entries.pop(index % len(entries))
                assert store.delete_verdict(verdict_id) and not store.delete_verdict(verdict_id)
        expected = {}
        for _, code, label in entries:
            expected[code] = expected.get(code) if label is None else label
        assert store.read_verdicts() == expected
