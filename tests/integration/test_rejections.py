"""Tests that no public function returns a rejected fact."""

import pyarrow.parquet as pq
import pytest

import factloom
from factloom.io.verdict_sheets import compute_codes
from factloom.review.service import ReviewService
from tests.support.factories import TINY_CONFIG, write_jsonl, write_triples
from tests.support.server import FACT_CODES, get_fact_code, write_run_directory

RUN_OPTIONS = {"model": "fast", "epochs": 3, "threshold": 0.05, "config": TINY_CONFIG}


def test_public_functions_after_rejection_on_sheet_omit_fact(toy_dataset, tmp_path, monkeypatch):
    triples = [triple for index, triple in enumerate(toy_dataset.triples) if index % 5]
    kg, directory = write_triples(tmp_path / "kg.tsv", triples), tmp_path / "run"
    monkeypatch.chdir(tmp_path)
    result = factloom.run(toy_dataset.corpus, kg, "run", **RUN_OPTIONS)
    top_fact = result.facts.to_pylist()[0]
    code = get_fact_code(top_fact)
    texts = [evidence["sentence"] for evidence in top_fact["evidence"]]
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"text": text} for text in texts])
    models = [result.model, factloom.load("run"), factloom.load("run/model")]
    extractors = list(map(factloom.Extractor, models))
    monkeypatch.chdir(directory / "model")
    factloom.extract(directory, corpus, directory / "more.parquet", threshold=0)
    file_names = ("facts.jsonl", "candidates.parquet", "more.parquet")
    sources = [directory, *(directory / name for name in file_names)]

    def list_output_codes():
        """Return the fact codes in the output of each function, for each kind of input."""
        tables = [
            *(factloom.extract(model, corpus, threshold=0) for model in (directory, ".", *models)),
            *(extractor.extract(texts, threshold=0)[0] for extractor in extractors),
            *(factloom.refit(source, threshold=0).facts for source in sources),
            *(factloom.export(source, threshold=0) for source in sources),
        ]
        sheets = [factloom.ask(source, count=10_000)["fact"].to_pylist() for source in sources]
        return [*map(compute_codes, tables), *sheets]

    assert all(code in codes for codes in list_output_codes())
    sheet = write_jsonl(tmp_path / "sheet.jsonl", [{"fact": code, "verdict": "no"}])
    factloom.export(directory / "facts.jsonl", verdicts=sheet)
    assert not any(code in codes for codes in list_output_codes())
    factloom.extract(directory, corpus, tmp_path / "facts.parquet", threshold=0)
    assert code not in compute_codes(pq.read_table(tmp_path / "facts.parquet"))

    monkeypatch.chdir(tmp_path)
    rerun = factloom.run(toy_dataset.corpus, kg, directory, **RUN_OPTIONS)
    assert code not in compute_codes(rerun.facts)
    assert factloom.refit(directory / "facts.jsonl", threshold=0.05).facts == rerun.facts


def test_refit_asked_from_other_run_applies_rejections_of_both(tmp_path):
    directories = [write_run_directory(tmp_path / name) for name in ("new", "judged")]
    for directory, code in zip(directories, FACT_CODES, strict=False):
        ReviewService(directory).add_verdict(code, "rejected")
    facts = factloom.refit(directories[0], threshold=0, asked_from=directories[1]).facts
    assert set(compute_codes(facts)) == set(FACT_CODES[2:])


@pytest.mark.parametrize("threshold", [50, -0.1, float("nan")])
def test_extractor_threshold_out_of_range_raises(trained_model, threshold):
    with pytest.raises(factloom.FactloomError, match="from 0 to 1"):
        factloom.Extractor(factloom.load(trained_model)).extract(["A text."], threshold=threshold)
