"""Saved models: every format loads, and a damaged or newer model is rejected with the reason."""

import json
import re
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
import safetensors.torch

import factloom
from factloom.api.arguments import load_graph
from factloom.api.run import EXAMPLE_DIRECTORY
from factloom.config.schema import Config
from factloom.execution.fingerprint import compute_fingerprint
from factloom.io.files import compute_file_digest
from factloom.linking.alias_table import AliasTable
from factloom.model.schemas import INDEX_VERSION, RECORD_SCHEMAS
from factloom.review.service import ReviewService
from tests.support.factories import TINY_CONFIG, read_jsonl, write_jsonl

# Written by `run` with `er-hg` on the toy dataset, without its report. Never regenerate it.
FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1"
FORMAT_2 = Path(__file__).parents[2] / "fixtures/format-2"  # its model, saved again


@pytest.fixture
def old_run(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "run")


def update_manifest(model_directory, **entries):
    path = model_directory / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))


def list_stored_values(value):
    """Expand each record into the keys and values that its entry in RECORD_SCHEMAS stores."""
    if schema := RECORD_SCHEMAS.get(type(value)):
        attributes = sorted({**schema.fields, **schema.derived}.items())
        return [(key, list_stored_values(getattr(value, name))) for key, name in attributes]
    return value.to_pylist() if isinstance(value, pa.Array | pa.Table) else value


@pytest.mark.parametrize("model", [FORMAT_1 / "model", FORMAT_2], ids=["1", "2"])
def test_model_of_any_format_gives_its_original_facts(model, tmp_path):
    expected_facts = read_jsonl(FORMAT_1 / "facts.jsonl")
    texts = [{"text": item["sentence"]} for fact in expected_facts for item in fact["evidence"]]
    model = shutil.copytree(model, tmp_path / "copy")  # so that the run's verdicts do not apply
    facts = factloom.extract(model, write_jsonl(tmp_path / "corpus.jsonl", texts))
    for actual, expected in zip(facts.to_pylist(), expected_facts, strict=True):
        for key in ("head", "relation", "tail", "score", "probability"):
            assert actual[key] == pytest.approx(expected[key], abs=1e-4)


def test_load_format_1_changed_file_is_named(old_run):
    path = old_run / "model/entities.parquet"
    update_manifest(path.parent, sha256={path.name: compute_file_digest(path)})
    factloom.load(old_run)
    path.write_bytes(path.read_bytes() + b"?")
    with pytest.raises(factloom.InputError, match=r"damaged \(entities.parquet is"):
        factloom.load(old_run)


def test_run_over_format_1_run_keeps_its_verdicts(old_run, toy_dataset):
    def list_judged_relations():
        accepted = factloom.export(old_run, accepted=True)["relation"].to_pylist()
        rejected = ReviewService(old_run).search_facts(status="rejected")["facts"]
        return accepted, [fact["relation"] for fact in rejected]

    assert list_judged_relations() == (["works_in"], ["born_in"])
    factloom.run(
        toy_dataset.corpus, toy_dataset.kg, old_run, model="fast", epochs=1, config=TINY_CONFIG
    )
    assert list_judged_relations() == (["works_in"], ["born_in"])


def test_load_fusion_head_with_unindexed_classifiers_gives_same_predictions(toy_dataset, tmp_path):
    directory, test_path = tmp_path / "model", toy_dataset.data / "test.jsonl"
    factloom.train(
        toy_dataset.data, directory, kg=toy_dataset.kg, model="fast", epochs=1, config=TINY_CONFIG
    )
    expected = factloom.predict(directory, test_path)
    weights = safetensors.torch.load((path := directory / "network-0.safetensors").read_bytes())
    renamed = {re.sub(r"(reading|blind)\.0", r"\1", key): value for key, value in weights.items()}
    assert renamed.keys() != weights.keys()
    safetensors.torch.save_file(renamed, path)
    manifest = json.loads((directory / "model.json").read_text())
    del manifest["xxh3"][path.name], manifest["config"]["network"]["committee"]
    update_manifest(directory, **manifest)
    assert factloom.predict(directory, test_path) == expected


def test_loaded_model_extracts_without_building_an_index(trained_model, toy_dataset):
    model = factloom.load(trained_model)
    assert len(factloom.extract(model, toy_dataset.corpus, threshold=0))
    [aliases] = model.graph.indexes.values()
    arrays = [aliases.matcher.prefix_hashes]
    for graph in (model.graph, model.classifier.feature_extractor.graph):
        adjacency = graph.adjacency
        arrays += [graph.triples, adjacency.codes, adjacency.degree, graph.relation_counts.values]
    assert not any(array.flags.writeable for array in arrays)  # they are mapped from the file


def test_load_other_index_version_rebuilds_equivalent_indexes(trained_model, toy_dataset, tmp_path):
    directory = shutil.copytree(trained_model, tmp_path / "model")
    update_manifest(directory, indexes=INDEX_VERSION + 1)
    model = factloom.load(directory)
    assert model.graph.adjacency.codes.flags.writeable and not model.graph.indexes
    expected = factloom.extract(trained_model, toy_dataset.corpus, threshold=0)
    assert factloom.extract(model, toy_dataset.corpus, threshold=0) == expected


def test_stored_indexes_change_only_with_index_version():
    """If this fails, stored indexes are stale: increment INDEX_VERSION and update both values."""
    graph = load_graph(EXAMPLE_DIRECTORY / "kg", Config())
    alias_tables = [AliasTable.build(graph, ignore_case, ()) for ignore_case in (False, True)]
    fingerprint = compute_fingerprint(list(map(list_stored_values, [graph, *alias_tables])))
    assert (INDEX_VERSION, fingerprint) == (3, "a6ecf67b3760bea9")


def test_load_changed_or_missing_file_is_named(trained_model, tmp_path):
    directory = shutil.copytree(trained_model, tmp_path / "model")
    unchecked_names = "model.json", "training.json", ".factloom", ".factloom-receipt"
    paths = [path for path in directory.iterdir() if path.name not in unchecked_names]
    assert len(paths) == 3

    def get_load_error():
        with pytest.raises(factloom.InputError) as error:
            factloom.load(directory)
        return str(error.value)

    for path in paths:
        path.write_bytes((content := path.read_bytes())[:-1] + b"?")
        assert f"damaged ({path.name} is" in get_load_error()
        path.unlink()
        assert f"damaged ({path.name} is" in get_load_error()
        path.write_bytes(content)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"format": 99}, "format 99.*Upgrade"),
        ({"config": {"network": {"experts": 8}}}, "newer version .network.experts"),
        ({"config": {}}, "damaged"),
        ({"networks": 2}, "damaged.*network-1"),
    ],
)
def test_load_newer_or_inconsistent_model_raises(old_run, entries, message):
    update_manifest(old_run / "model", **entries)
    with pytest.raises(factloom.InputError, match=f"run/model.*{message}"):
        factloom.load(old_run)


def test_load_model_with_custom_code_does_not_run_it(toy_dataset, transformer, tmp_path):
    directory, config = tmp_path / "model", TINY_CONFIG | {"encoder": {"transformer": transformer}}
    factloom.train(toy_dataset.data, directory, model="pare", epochs=1, config=config)
    marker_path = tmp_path / "executed"
    (directory / "transformer/custom.py").write_text(f"open({str(marker_path)!r}, 'w')")
    auto_map = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    architecture = {"model_type": "custom", "auto_map": auto_map}
    (directory / "transformer/config.json").write_text(json.dumps(architecture))
    update_manifest(directory, xxh3={})
    with pytest.raises(factloom.FactloomError, match="Cannot load the transformer"):
        factloom.load(directory)
    assert not marker_path.exists()
