"""Protocols, sheets, explanations, `compare` and `embed`, from end to end."""

import codecs
import csv
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import factloom
from factloom.cli import options as cli_options
from factloom.config.schema import FEATURE_KINDS, merge_settings, resolve_config
from factloom.evaluation.protocols import PROTOCOLS
from factloom.experiments import runner
from factloom.io.datasets.splits import read_bags
from factloom.io.paper_tables import format_latex, format_markdown
from factloom.kg import embedding
from tests.support.factories import (
    TINY_CONFIG,
    hash_pairs,
    make_instance,
    run_command,
    write_jsonl,
    write_triples,
)

BIRTH_TEMPLATE = "{h} was born in {t}."


def test_command_line_lists_every_protocol():
    assert cli_options.PROTOCOLS.split(", ") == list(PROTOCOLS)


@pytest.mark.parametrize("relation", ["NA", "born_in"])
@pytest.mark.parametrize("protocol", ["held-out", "one-two-all", "na-noise", "nyt10m"])
def test_protocol_on_one_row_gives_valid_json(trained_model, tmp_path, protocol, relation):
    rows = [make_instance("Ann", relation, "Rome", BIRTH_TEMPLATE)]
    path, curve = write_jsonl(tmp_path / "one.jsonl", rows), tmp_path / "curve.csv"
    metrics = factloom.evaluate(trained_model, path, protocol=protocol, curve=curve)
    assert json.loads(json.dumps(metrics, allow_nan=False))["shared_pairs"] == 0
    assert len(curve.read_text().splitlines()) == 1 + (relation != "NA")


def test_one_two_all_ap_rises_with_the_sentence_count(toy_dataset, trained_model, tmp_path):
    templates = [f"{{h}} once visited {{t}} in {year}." for year in range(3)]
    noise_rows = [
        make_instance(row["h"]["id"], row["relation"], row["t"]["id"], template)
        for row in toy_dataset.rows["test"]
        for template in templates
    ]
    path = write_jsonl(tmp_path / "noisy.jsonl", noise_rows + toy_dataset.rows["test"])
    metrics = factloom.evaluate(trained_model, path, protocol="one-two-all")
    assert metrics["one"]["ap"] < metrics["two"]["ap"] < metrics["all"]["ap"]
    assert metrics["all"]["ap"] == factloom.evaluate(trained_model, path)["ap"]


def test_nyt10m_selects_a_threshold_on_validation_data(toy_dataset, trained_model):
    test, valid = (toy_dataset.data / f"{name}.jsonl" for name in ("test", "valid"))
    metrics = factloom.evaluate(trained_model, test, protocol="nyt10m", valid=valid)
    expected = factloom.evaluate(trained_model, valid, protocol="nyt10m")["at_best_on_test"]
    assert metrics["at_best_on_valid"]["threshold"] == expected["threshold"]
    assert metrics["at_best_on_test"]["micro_f1"] == metrics["max_micro_f1"]


def test_evaluate_counts_only_listed_relations_and_misses_unknown_ones(
    toy_dataset, trained_model, tmp_path
):
    rows = [*toy_dataset.rows["test"], make_instance("Ann", "died_in", "Rome", "{h} died in {t}.")]
    path = write_jsonl(tmp_path / "test.jsonl", rows)
    (relations_path := tmp_path / "relations.txt").write_text("born_in\n")
    metrics = factloom.evaluate(trained_model, path)
    subset_metrics = factloom.evaluate(trained_model, path, relations=relations_path)
    assert metrics["facts"] == 1 + sum(row["facts"] for row in metrics["relations"].values())
    assert subset_metrics["ap"] == metrics["relations"]["born_in"]["ap"]


@pytest.mark.usefixtures("short_embedding")
def test_pairs_shared_with_training_are_counted_and_excluded_from_ap(toy_dataset, tmp_path):
    data = shutil.copytree(toy_dataset.data, tmp_path / "data")
    shared_row = toy_dataset.rows["train"][0]
    reversed_row = make_instance(shared_row["t"]["id"], "NA", shared_row["h"]["id"], "{h} has {t}")
    write_jsonl(data / "test.jsonl", [*toy_dataset.rows["test"], shared_row, reversed_row])
    (data / "valid.jsonl").unlink()
    options = {"epochs": 1, "config": TINY_CONFIG}
    model = factloom.train(data, tmp_path / "model", kg=toy_dataset.kg, **options)
    metrics = factloom.evaluate(model, data / "test.jsonl")
    assert (metrics["shared_pairs"], metrics["all_pairs"]["pairs"]) == (2, metrics["pairs"] + 2)
    assert metrics["ap"] == factloom.evaluate(model, toy_dataset.data / "test.jsonl")["ap"]
    [row] = factloom.compare(data, tmp_path / "comparison", models="cnn", **options)["table"]
    assert row["shared_pairs"] == 2 and row["all_pairs_ap"] > 0


def test_manual_protocol_writes_a_blind_sheet_and_reads_its_verdicts(
    toy_dataset, trained_model, tmp_path
):
    path, sheet = toy_dataset.data / "test.jsonl", tmp_path / "sheet.csv"
    metrics = factloom.evaluate(trained_model, path, protocol="manual", sheet=sheet)
    assert sheet.read_bytes().startswith(codecs.BOM_UTF8)  # or Excel misreads accents
    header, *rows = csv.reader(sheet.open(newline="", encoding="utf-8-sig"))
    bags = read_bags(path)
    assert header == ["fact", "verdict", "head", "relation", "tail", "sentences"]
    assert metrics["unjudged"] == len(rows) == 2 * len(bags) - len(bags.labels.values)
    assert metrics["known_facts_dropped"]["p@100"] is None

    def evaluate_with_verdict(verdict):
        judged_rows = [[code, verdict, *cells] for code, _, *cells in rows]
        with sheet.open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=";").writerows([header, *judged_rows])
        content = sheet.read_bytes()
        metrics = factloom.evaluate(trained_model, path, protocol="manual", sheet=sheet)
        assert sheet.read_bytes() == content
        return metrics

    expected = {"p@100": 1, "p@200": None, "p@500": None}
    assert evaluate_with_verdict("Yes")["known_facts_dropped"] == expected
    held_out_precision = factloom.evaluate(trained_model, path)["p@100"]
    assert evaluate_with_verdict("no")["known_facts_correct"]["p@100"] == held_out_precision
    with pytest.raises(factloom.InputError, match="line 2: the verdict is 'maybe'"):
        evaluate_with_verdict("maybe")


@pytest.mark.usefixtures("short_embedding")
@pytest.mark.parametrize("kind", [kind for kind in FEATURE_KINDS if kind != "relations"])
def test_background_flag_disables_only_its_feature_kind(toy_dataset, tmp_path, kind):
    entities = [{"id": head, "types": ["thing"]} for head, _, _ in toy_dataset.triples]
    kg = [toy_dataset.kg, write_jsonl(tmp_path / "entities.jsonl", entities)]
    config = merge_settings(TINY_CONFIG, {"background": {"text_paths": True} | {kind: False}})
    model = factloom.train(toy_dataset.data, tmp_path / "model", kg=kg, epochs=2, config=config)
    path = toy_dataset.data / "test.jsonl"
    town_pairs = hash_pairs(("Town01", "Town02"), ("Town03", "Town04"))
    pairs = np.concatenate([read_bags(path).pair_entity_hashes, town_pairs])
    features = model.classifier.feature_extractor.extract_features(pairs).dense
    is_present = {
        "sentences": factloom.evaluate(model, path)["ap"] > 0.7,
        "vectors": features.has_vector.any(),
        "context": features.has_context.any(),
        **{name: len(getattr(features, name).values) for name in ("types", "paths", "text_paths")},
    }
    assert {name for name in is_present if not is_present[name]} == {kind}


def test_text_path_uses_training_sentences_regardless_of_labels(toy_dataset, tmp_path):
    hop_rows = [
        make_instance("Ann", "NA", "Mill", "{h} saw {t}."),
        make_instance("Rome", "born_in", "Mill", "{h} has {t}."),
    ]
    test_rows = [
        make_instance("Ann", "born_in", "Rome", "{h} and {t}."),
        make_instance("Ann", "born_in", "Inn", "{h} at {t}."),
        make_instance("Inn", "born_in", "Rome", "{h} in {t}."),
    ]
    write_jsonl(tmp_path / "data/train.jsonl", toy_dataset.rows["train"] + hop_rows)
    write_jsonl(tmp_path / "data/valid.jsonl", toy_dataset.rows["valid"])
    test = write_jsonl(tmp_path / "data/test.jsonl", test_rows)
    config = merge_settings(TINY_CONFIG, {"background": {"text_paths": True}})
    factloom.train(tmp_path / "data", tmp_path / "model", epochs=1, config=config)
    [path] = factloom.explain(tmp_path / "model", test, head="ann", tail="Rome")["paths"]
    mentions = [
        hop["sentence"][slice(*hop[span])]
        for hop in path["hops"]
        for span in ("head_span", "tail_span")
    ]
    assert mentions == ["Ann", "Mill", "Mill", "Rome"]


def test_explain_command_prints_sentences_nodes_and_paths(toy_dataset, trained_model):
    row = next(row for row in toy_dataset.rows["test"] if row["relation"] == "born_in")
    pair_options = "--head", row["h"]["id"], "--tail", row["t"]["id"]
    result = run_command("explain", trained_model, toy_dataset.data / "test.jsonl", *pair_options)
    for text in ("→ born in →", row["text"], "head_context", "paths"):
        assert text in result.stdout


def test_compare_writes_tables_and_reuses_runs_until_input_or_code_changes(
    toy_dataset, tmp_path, monkeypatch
):
    data, out = shutil.copytree(toy_dataset.data, tmp_path / "data"), tmp_path / "out"
    human_rows = [
        make_instance(f"P{index}", "born_in" if index % 2 else "NA", "Rome", BIRTH_TEMPLATE)
        for index in range(6)
    ]
    human = write_jsonl(tmp_path / "human.jsonl", human_rows)
    models = ["pcnn-att", "cnn:training.learning_rate=1e-7"]

    def compare_models(names, seed_count):
        options = {"protocols": "na-noise", "human": human, "epochs": 3, "config": TINY_CONFIG}
        return factloom.compare(data, out, models=names, seeds=seed_count, **options)

    def get_run_mtimes():
        return {path: path.stat().st_mtime_ns for path in (out / "runs").iterdir()}

    compare_models(models, 1)
    first_mtimes = get_run_mtimes()
    trained, untrained = compare_models(models, 2)["table"]
    assert len(get_run_mtimes()) == 4 and first_mtimes.items() < get_run_mtimes().items()
    assert trained["ap"] > 0.9 and trained["human_probability_ap"] > 0.4
    assert untrained["ap_sd"] > 0
    assert untrained["ap_gain"] == pytest.approx(untrained["ap"] - trained["ap"])
    assert untrained["ap_gain_low"] < untrained["ap_gain"] < untrained["ap_gain_high"] < 0
    assert float(next(csv.DictReader((out / "table.csv").open()))["ap"]) == trained["ap"]
    assert r"learning\_rate" in (out / "table.tex").read_text()
    assert "95%.p@10%" in (out / "tables/na-noise.md").read_text()
    assert (out / "plots/test.png").read_bytes().startswith(b"\x89PNG")
    write_jsonl(data / "train.jsonl", toy_dataset.rows["train"][1:])
    compare_models(models[:1], 1)
    assert len(get_run_mtimes()) == 5
    monkeypatch.setattr(runner, "compute_source_digests", lambda: ["other code"])
    compare_models(models[:1], 1)
    assert len(get_run_mtimes()) == 6


@pytest.mark.parametrize("folds", [None, 2])
def test_compare_selects_a_grid_point_without_the_test_set(toy_dataset, tmp_path, folds):
    data, out = shutil.copytree(toy_dataset.data, tmp_path / "data"), tmp_path / "out"
    write_jsonl(data / "test.jsonl", [row | {"relation": "NA"} for row in toy_dataset.rows["test"]])
    grid = {"training": {"learning_rate": [1e-7, 0.01]}}
    tables = factloom.compare(
        data, out, models="cnn", epochs=3, grid=grid, folds=folds, config=TINY_CONFIG
    )
    assert [point["chosen"] for point in tables["grid"]] == [False, True]
    [run] = json.loads((out / "runs.json").read_text())["cnn"]
    assert run["config"]["training"]["learning_rate"] == 0.01


@pytest.mark.usefixtures("short_embedding")
def test_own_triples_needs_compare_and_never_embeds_held_out_triples(toy_dataset, tmp_path):
    config = merge_settings(TINY_CONFIG, {"embedding": {"own_triples": True}})
    with pytest.raises(factloom.FactloomError, match="Only `compare` accepts"):
        resolve_config(config)

    def compare_without_triples(split):
        pairs = {(row["h"]["id"], row["t"]["id"]) for row in toy_dataset.rows.get(split, [])}
        triples = [triple for triple in toy_dataset.triples if triple[::2] not in pairs]
        kg, out = write_triples(tmp_path / "kg.tsv", triples), tmp_path / "out"
        factloom.compare(toy_dataset.data, out, kg=kg, models="er-hg", epochs=1, config=config)
        [run] = json.loads((out / "runs.json").read_text())["er-hg"]
        return run["epochs"][0][0]["loss"], run["figures"]["held-out"]["ap"]

    baseline = compare_without_triples(None)
    assert compare_without_triples("test") == baseline != compare_without_triples("train")


def test_table_formats_escape_markup_in_names():
    rows = [{"model": r"<b>|\input{x}_*", "ap": 0.5, "ap_sd": 0.25}]
    assert format_markdown(rows).splitlines()[2] == r"| \<b\>\|\\input{x}\_\* | 0.500 ± 0.250 |"
    assert r"\textbackslash{}input\{x\}\_* & 0.500 $\pm$ 0.250" in format_latex(rows)


@pytest.mark.parametrize("method", embedding.METHODS)
def test_embed_predicts_held_out_links(tmp_path, method):
    triples = [(f"town{i}", "in", f"land{i % 10}") for i in range(40)]
    triples += [(f"p{i}", "born", f"town{i % 40}") for i in range(200)]
    triples += [(f"p{i}", "citizen", f"land{i % 10}") for i in range(200)]
    write_triples(tmp_path / "kg/train.tsv", triples[:-30])
    write_triples(tmp_path / "kg/test.tsv", triples[-30:])
    metrics = factloom.embed(
        tmp_path / "kg", tmp_path / "out", method=method, config={"network": {"width": 32}}
    )
    assert metrics["triples"] == 30 and metrics["filtered_mrr"] > 0.5
    vectors = np.array(pq.read_table(tmp_path / "out/entities.parquet")["vector"].to_pylist())
    assert vectors.shape == (250, 32) and np.linalg.norm(vectors, axis=1).max() < 1 + 1e-5


@pytest.mark.usefixtures("short_embedding")
def test_embed_never_trains_on_test_triples(toy_dataset, tmp_path):
    def embed_triples(triples):
        write_triples(tmp_path / "kg/all.tsv", triples)
        write_triples(tmp_path / "kg/my_test.tsv", toy_dataset.triples[-30:])
        factloom.embed(tmp_path / "kg", tmp_path / "out", epochs=1, config=TINY_CONFIG)
        return pq.read_table(tmp_path / "out/entities.parquet")

    assert embed_triples(toy_dataset.triples).equals(embed_triples(toy_dataset.triples[:-30]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "cnn:training.epochs=3", "epochs": 1}, "training.epochs is set twice"),
        ({"models": "cnn", "protocols": "nyt-h"}, "not in NYT-H's layout"),
        ({"models": "cnn", "protocols": "na-share"}, "75% requires"),
        ({"models": "cnn,bert"}, "no model 'bert'"),
        ({"models": ""}, "--models is empty"),
        ({"models": "cnn", "seeds": 0}, "--seeds is 0"),
        ({"models": "cnn", "folds": 2}, "--folds is 2"),
    ],
)
def test_compare_rejects_invalid_options_before_training(toy_dataset, tmp_path, options, message):
    with pytest.raises(factloom.FactloomError, match=message):
        factloom.compare(toy_dataset.data, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
