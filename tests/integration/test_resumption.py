"""A job that is killed, interrupted or out of space loses nothing, and resumes to equal output."""

import itertools
import json
import shutil
import signal
import socket
import time
from collections import Counter

import pytest
import safetensors.torch

import factloom
from factloom.config.schema import merge_settings
from factloom.execution.output_directory import (
    CHECKPOINTS,
    RECEIPT,
    open_output_directory,
    recover_directory,
)
from factloom.io.files import MARKER
from factloom.io.verdict_store import VerdictStore
from tests.support.factories import TINY_CONFIG, ToyDataset, write_jsonl, write_triples
from tests.support.processes import run_in_subprocess, run_interrupted, write_version
from tests.support.server import FACTS

KILLED = -signal.SIGKILL
BAG_SETTINGS = {"training": {"cross_fit": False}, "documents": {"enabled": False}}


@pytest.fixture(scope="module")
def small_dataset(tmp_path_factory):
    return ToyDataset(tmp_path_factory.mktemp("small_dataset"), people=30, unmentioned_count=20)


@pytest.fixture
def build_arguments(small_dataset, transformer, tmp_path):
    """A function that returns a command's arguments, up to the value of `--out`."""

    def build_command(command, model, epochs=2, **settings):
        config = merge_settings(TINY_CONFIG, {"encoder": {"transformer": transformer}})
        config = merge_settings(config, settings | {"model": model})
        (config_path := tmp_path / "settings.json").write_text(json.dumps(config))
        options = {"--kg": small_dataset.kg, "--epochs": epochs, "--config": config_path}
        if command == "run":
            options["--corpus"] = small_dataset.corpus
        else:
            options["--data"] = small_dataset.data
        return command, *itertools.chain(*(item for item in options.items() if item[1])), "--out"

    return build_command


def read_output(directory):
    """Return each file's content without timings, which the report and the receipt reflect too."""

    def drop_seconds(record):
        return {key: value for key, value in record.items() if key != "seconds"}

    return {
        str(path.relative_to(directory)): (
            json.loads(path.read_bytes(), object_hook=drop_seconds)
            if path.suffix == ".json"
            else path.read_bytes()
        )
        for path in directory.rglob("*")
        if path.is_file() and path.suffix != ".html" and path.name != RECEIPT
    }


@pytest.mark.parametrize(
    ("command", "model", "settings", "kill_points"),
    [
        (
            "run",
            "default",
            {"epochs": 1, "words": {"mask_names": True}, **BAG_SETTINGS},
            "alignment 1, tuning 9, checkpoint 3, reading 2, training 5, scoring 2, writing 2",
        ),
        (
            "run",
            "fast",
            {"training": {"cross_fit": False}},
            "document-training 3, document-reading 1, writing 1",
        ),
        ("run", "er-hg", {}, "embedding 1, training 3, validation 1, training 25, scoring 3"),
        ("train", "fast", {"epochs": None}, "pretraining 3, training 20, validation 2, writing 1"),
        ("train", "ra-bag-att", {"epochs": 3}, "training 7, training 30"),
    ],
    ids=["run-default", "run-fast", "run-er-hg", "train-fast", "train-ra-bag-att"],
)
def test_job_killed_at_each_stage_matches_an_uninterrupted_job(
    build_arguments, tmp_path, command, model, settings, kill_points
):
    arguments, out = build_arguments(command, model, **settings), tmp_path / "out"
    reference = run_interrupted([*arguments, tmp_path / "reference"])
    points = [(stage, int(call)) for stage, call in map(str.split, kill_points.split(", "))]
    results = [run_interrupted([*arguments, out], point) for point in [*points, None]]
    exit_codes = [result.exit_code for result in results]
    assert exit_codes == [KILLED] * len(points) + [0], results[-1].output
    assert read_output(out) == read_output(tmp_path / "reference")
    assert "Resuming the training" in results[-1].output
    repeated = sum((result.call_counts for result in results), Counter()) - reference.call_counts
    assert repeated["embedding"] == repeated["training"] == repeated["scoring"] == 0
    assert repeated["pretraining"] == repeated["document-training"] == 0
    assert repeated["document-reading"] == 0
    assert repeated["encoding"] <= 3  # the steps that were interrupted


def test_sigint_and_full_disk_preserve_the_finished_run_and_its_verdicts(build_arguments, tmp_path):
    arguments = build_arguments("run", "default", epochs=1, **BAG_SETTINGS)
    run_interrupted([*arguments, tmp_path / "reference"])
    arguments = [*arguments, out := tmp_path / "out"]
    run_interrupted([*arguments, "--seed", 1])
    store = VerdictStore(out / "verdicts.sqlite")
    store.add_verdict(FACTS[0] | {"head": "Nobody"}, True)
    finished_output, verdicts = read_output(out), store.read_verdicts()

    def is_output_intact():
        return finished_output.items() <= read_output(out).items()

    interrupted = run_interrupted(arguments, ("tuning", 5), signal.SIGINT)
    assert interrupted.exit_code == 130 and "same command resumes" in interrupted.output
    assert is_output_intact()
    disk_full = run_interrupted(arguments, max_file_bytes=30_000)
    assert disk_full.exit_code == 1 and "File too large" in disk_full.output
    assert is_output_intact()
    assert "Traceback" not in interrupted.output + disk_full.output

    assert run_interrupted(arguments, ("training", 2)).exit_code == KILLED and is_output_intact()
    next((out / CHECKPOINTS).glob("reading-*.bin")).unlink()  # the largest file, to free space
    assert run_interrupted(arguments).call_counts["tuning"] == 0
    assert read_output(out / "model") == read_output(tmp_path / "reference/model")
    assert store.read_verdicts() == verdicts and not (out / CHECKPOINTS).exists()


def test_changed_input_or_setting_invalidates_checkpoints(small_dataset, build_arguments, tmp_path):
    data = shutil.copytree(small_dataset.data, tmp_path / "data")
    kg = shutil.copy(small_dataset.kg, tmp_path / "triples.tsv")
    (vectors := tmp_path / "glove.txt").write_text("born 1 0\nworks 0 1\n")
    arguments = build_arguments("train", "fast", epochs=1, words={"vectors": str(vectors)})
    copies = {small_dataset.data: data, small_dataset.kg: kg}
    arguments = [copies.get(argument, argument) for argument in arguments]
    relabeled_rows = [
        row | {"relation": "NA"} if "Person001" in row["text"] else row
        for row in small_dataset.rows["train"]
    ]

    def is_resumed(*options, stage=""):
        result = run_interrupted([*arguments, tmp_path / "out", *options], ("training", 2))
        return f"Resuming the {stage}" in result.output

    assert not is_resumed() and is_resumed() and not is_resumed("--seed", 1)
    write_jsonl(data / "train.jsonl", relabeled_rows)
    assert not is_resumed(stage="training")
    write_triples(kg, small_dataset.triples[1:])
    assert not is_resumed()
    vectors.write_text("born 0 1\nworks 1 0\n")
    assert not is_resumed(stage="training") and is_resumed()


def test_kill_during_commit_leaves_all_old_or_all_new_entries(tmp_path):
    versions, expected_names = [], {MARKER, RECEIPT, "facts.jsonl", "model", "notes.txt"}
    for event_number in itertools.count(1):
        write_version(out := tmp_path / str(event_number), "old")
        (out / "notes.txt").write_text("the user's")
        exit_code = run_in_subprocess(write_version, out, "new", event_number)
        recover_directory(out)
        [version] = {(out / name).read_text() for name in ("facts.jsonl", "model/weights")}
        versions.append(version)
        write_version(out, "newer")
        assert {path.name for path in out.iterdir()} == expected_names
        if exit_code != KILLED:
            break
    assert exit_code == 0 and versions == sorted(versions, reverse=True)
    assert versions[0] == "old" != versions[-4]


def test_locked_directory_refuses_a_second_command_and_accepts_verdicts(build_arguments, tmp_path):
    write_version(out := tmp_path / "out", "old")
    with open_output_directory(out, "run") as staging:
        result = run_interrupted([*build_arguments("run", "fast"), out])
        VerdictStore(out / "verdicts.sqlite").add_verdict(FACTS[0], False)
        (staging / "facts.jsonl").write_text("new")
    assert result.exit_code == 1 and "another factloom command is writing" in result.output
    assert (out / "facts.jsonl").read_text() == "new"
    assert list(VerdictStore(out / "verdicts.sqlite").read_verdicts().values()) == [False]


@pytest.mark.parametrize("model", ["default", "fast"])
def test_diverging_loss_stops_with_the_last_finite_checkpoint(build_arguments, tmp_path, model):
    arguments = build_arguments("train", model, training={"learning_rate": 1e30})
    result = run_interrupted([*arguments, tmp_path / "out"], max_file_bytes=2**30)
    assert result.exit_code == 1 and "no longer finite" in result.output
    [checkpoint] = (tmp_path / "out" / CHECKPOINTS).iterdir()
    tensors = safetensors.torch.load_file(checkpoint).values()
    assert all(tensor.isfinite().all() for tensor in tensors)


def test_unreachable_hub_is_named_and_preserves_the_finished_model(
    small_dataset, trained_model, tmp_path, monkeypatch
):
    def fail_lookup(*_, **__):
        raise socket.gaierror("Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", fail_lookup)
    monkeypatch.setattr(time, "sleep", lambda _: None)  # between the hub client's retries
    out = shutil.copytree(trained_model, tmp_path / "model")
    with pytest.raises(factloom.FactloomError, match=r"transformer a/bert.*the connection"):
        factloom.train(small_dataset.data, out, config={"encoder": {"transformer": "a/bert"}})
    assert read_output(out) == read_output(trained_model)
