"""Models and verdicts that commit b07b1df stored give the results that it gave.

The archive has a tiny model for each encoder and head, trained on the toy dataset, and a run with
verdicts. Never regenerate it.
"""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pytest
import safetensors.torch

import factloom
from factloom.model.serialization import save_model
from factloom.review.service import ReviewService

ARCHIVE = Path(__file__).parents[2] / "fixtures/components-b07b1df.tar.xz"
WEIGHTS_FILE = "network-0.safetensors"
MODEL_NAMES = [
    "default",
    "fast",
    "hg",
    "background-att",
    "keatt",
    "apcnn",
    "cnn",
    "pcnn-one",
    "pcnn-att",
    "gcn-pdt",
    "ra-bag-att",
    "katt",
    "tohre",
    "pare",
    "er-hg-text-paths",
    "er-hg-transformer",
    "keatt-background",
]
REMOVED_KEYS = {  # `RelationPriors` computes these on demand
    f"content/{graph}:Graph/derived/{key}"
    for graph in ("graph", "guarded")
    for key in ("slopes", "_is_common", "_tail_decides", "_takes_names")
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    shutil.unpack_archive(ARCHIVE, path := tmp_path_factory.mktemp("released"), filter="data")
    return path


@pytest.fixture(scope="module")
def expected(directory):
    return json.loads((directory / "expected.json").read_text())


def assert_same_scores(table, expected_rows):
    def index_scores(rows):
        return {
            (row["head"], row["relation"], row["tail"], column): row[column]
            for row in rows
            for column in ("score", "probability")
        }

    # The tolerance allows for hardware that scores transformers in bfloat16.
    assert index_scores(table.to_pylist()) == pytest.approx(index_scores(expected_rows), abs=5e-3)


def read_stored_keys(directory):
    """Return the file names, manifest keys, weight keys and key paths of the arrays of a model."""

    def iterate_paths(nodes, prefix):
        for key, node in nodes.items():
            yield (path := f"{prefix}/{key}")
            if "record" in node:
                for section in ("fields", "derived"):
                    yield from iterate_paths(node[section], f"{path}:{node['record']}/{section}")

    manifest = json.loads((directory / "model.json").read_text())
    metadata = pa.ipc.open_file(directory / "arrays.arrow").schema.metadata
    content, derived = json.loads(metadata[b"outline"])
    return {
        *(f"files/{name}" for name in manifest["xxh3"]),
        *(f"manifest/{key}" for key in manifest),
        *(f"weights/{key}" for key in safetensors.torch.load_file(directory / WEIGHTS_FILE)),
        *iterate_paths(content, "content"),
        *iterate_paths(derived, "derived"),
    }


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_writer_stores_the_keys_of_released_model(directory, name, tmp_path):
    save_model(factloom.load(directory / name), tmp_path)
    actual, released = read_stored_keys(tmp_path), read_stored_keys(directory / name)
    assert not released - REMOVED_KEYS - actual


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_released_model_gives_its_original_scores(directory, expected, name):
    if name == "gcn-pdt" and not find_spec("en_core_web_sm"):
        pytest.skip("needs spaCy's en_core_web_sm")
    model = factloom.load(directory / name)
    assert_same_scores(factloom.predict(model, directory / "bags.jsonl"), expected[name]["predict"])
    facts = factloom.extract(model, directory / "corpus.jsonl", threshold=0)
    assert_same_scores(facts, expected[name]["extract"])


def test_released_run_keeps_its_model_candidates_and_verdicts(directory, expected):
    run_directory, stored = directory / "run", expected["run"]
    assert_same_scores(factloom.predict(run_directory, directory / "bags.jsonl"), stored["predict"])
    facts = ReviewService(run_directory).search_facts(limit=1000)["facts"]
    assert len(facts) == stored["candidate_count"]
    keys = "head", "relation", "tail", "verdict"
    judged = {tuple(fact[key] for key in keys) for fact in facts if fact["verdict"]}
    assert judged == {tuple(fact[key] for key in keys) for fact in stored["verdicts"]}
