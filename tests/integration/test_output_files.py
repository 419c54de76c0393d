"""Tests that a command replaces only its earlier output, and never an input or a run's file."""

import shutil

import pytest

import factloom
from factloom.config.schema import merge_settings
from tests.support.factories import TINY_CONFIG, run_command

USER_CONTENT = b"Ada,born in,London\n"


@pytest.fixture(scope="module")
def finished_run(toy_dataset, tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished") / "run"
    triples = directory.with_name("triples.tsv")
    triples.write_text("".join(toy_dataset.kg.read_text().splitlines(True)[:-40]))
    factloom.run(toy_dataset.corpus, triples, directory, model="fast", epochs=2, config=TINY_CONFIG)
    return directory


@pytest.fixture
def run_directory(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


@pytest.fixture(params=["predict", "extract", "evaluate", "ask", "refit", "export"])
def write_output(request, run_directory, toy_dataset):
    """A function that runs one of the commands that write a file, given the output arguments."""
    arguments = {
        "predict": [toy_dataset.data / "test.jsonl", "--out"],
        "extract": ["--corpus", toy_dataset.corpus, "--out"],
        "evaluate": [run_directory.with_name("new.jsonl"), "--curve"],
    }.get(request.param, ["--out"])
    rows = (toy_dataset.data / "test.jsonl").read_text().replace("Person", "Nobody")
    run_directory.with_name("new.jsonl").write_text(rows)
    return lambda *output_arguments: run_command(
        request.param, run_directory, *arguments, *output_arguments
    )


def test_output_file_without_overwrite_replaces_only_unchanged_output(write_output, tmp_path):
    (path := tmp_path / "out.csv").write_bytes(USER_CONTENT)
    path.chmod(0o600)
    assert "--overwrite" in write_output(path).stderr
    assert path.read_bytes() == USER_CONTENT

    assert write_output(path, "--overwrite").returncode == 0
    assert write_output(path).returncode == 0
    assert path.stat().st_mode & 0o777 == 0o600

    path.write_bytes(edited := path.read_bytes() + USER_CONTENT)
    assert write_output(path).returncode == 1
    assert path.read_bytes() == edited


def test_output_file_inside_run_is_never_replaced(write_output, run_directory, tmp_path):
    (link := tmp_path / "link.jsonl").symlink_to(run_directory / "facts.jsonl")
    for path in (run_directory / "candidates.parquet", link, run_directory / "model/new.csv"):
        assert "belongs to a run" in write_output(path, "--overwrite").stderr
    assert write_output(run_directory / "user.csv").returncode == 0


def test_output_file_equal_to_input_raises(run_directory, toy_dataset, tmp_path):
    corpus = shutil.copy(toy_dataset.corpus, tmp_path)
    with pytest.raises(factloom.InputError, match="the input"):
        factloom.extract(run_directory, corpus, corpus, overwrite=True)
    with pytest.raises(factloom.InputError, match="is an input, and would be replaced"):
        factloom.run(corpus, [toy_dataset.kg, run_directory / "facts.jsonl"], run_directory)


def test_output_file_of_other_command_raises(run_directory, tmp_path):
    factloom.export(run_directory, path := tmp_path / "facts.jsonl")
    with pytest.raises(factloom.InputError, match="not an unchanged output of `factloom refit`"):
        factloom.refit(run_directory, out=path)


def test_output_file_symlink_writes_target(run_directory, tmp_path):
    (link := tmp_path / "link.ttl").symlink_to(target := tmp_path / "target.ttl")
    factloom.export(run_directory, link, threshold=0)
    assert link.is_symlink() and b"@prefix" in target.read_bytes()


def test_train_into_existing_directory_removes_only_stale_files(toy_dataset, transformer, tmp_path):
    config = merge_settings(
        TINY_CONFIG, {"encoder": {"transformer": transformer}, "training": {"cross_fit": True}}
    )
    factloom.train(
        toy_dataset.data, directory := tmp_path / "model", model="default", epochs=1, config=config
    )
    assert (directory / "network-1.safetensors").exists()
    (directory / "notes.txt").write_bytes(USER_CONTENT)
    factloom.train(toy_dataset.data, directory, model="cnn", epochs=1, config=TINY_CONFIG)
    expected = "arrays.arrow model.json network-0.safetensors notes.txt training.json"
    assert sorted(path.name for path in directory.iterdir()) == [
        ".factloom",
        ".factloom-receipt",
        *expected.split(),
        "vocabulary.json",
    ]
