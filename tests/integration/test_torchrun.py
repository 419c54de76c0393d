"""Distributed training in real processes, over loopback."""

import json
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch

import factloom
from factloom.config.schema import merge_settings
from tests.support.factories import TINY_CONFIG, ToyDataset
from tests.support.processes import (
    join_test_group,
    run_in_subprocess,
    run_interrupted,
    run_on_ranks,
    shorten_training,
)

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or torch.cuda.device_count() == 1,
    reason="needs the interface lo, and a device for each process",
)


@pytest.fixture(scope="module")
def small_dataset(tmp_path_factory):
    return ToyDataset(tmp_path_factory.mktemp("small_dataset"), people=12)


def train_on_rank(member, dataset, configs, directory):
    """Train each of `configs`, and save this rank's final weights as `NAME.RANK`."""
    join_test_group(member)
    shorten_training()
    for name, config in configs.items():
        model = factloom.train(dataset.data, directory / name, kg=dataset.kg, config=config)
        [network] = model.classifier.networks
        safetensors.torch.save_file(network.state_dict(), directory / f"{name}.{member.rank}")


def train_on_two_ranks(dataset, configs, directory):
    exit_codes = run_on_ranks(
        lambda member: run_in_subprocess(train_on_rank, member, dataset, configs, directory)
    )
    assert exit_codes == [0, 0]


def read_epoch_metrics(directory):
    [epochs] = json.loads((directory / "training.json").read_text())["epochs"]
    return np.array([(epoch["loss"], epoch["valid_ap"]) for epoch in epochs])


def test_every_rank_ends_with_the_saved_weights(small_dataset, tmp_path):
    # er-hg has weights without gradients, and ra-bag-att groups its bags in its second epoch.
    configs = {
        name: merge_settings(TINY_CONFIG, {"model": name, "training": {"epochs": epochs}})
        for name, epochs in (("er-hg", 1), ("ra-bag-att", 2))
    }
    train_on_two_ranks(small_dataset, configs, tmp_path)
    for name in configs:
        [network] = factloom.load(tmp_path / name).classifier.networks
        expected = safetensors.torch.save(network.state_dict())
        assert all((tmp_path / f"{name}.{rank}").read_bytes() == expected for rank in (0, 1)), name


def test_two_ranks_without_dropout_match_one_process(toy_dataset, tmp_path):
    overrides = {"model": "pcnn-att", "network": {"dropout": 0}, "training": {"epochs": 3}}
    config = merge_settings(TINY_CONFIG, overrides)
    train_on_two_ranks(toy_dataset, {"two": config}, tmp_path)
    factloom.train(toy_dataset.data, tmp_path / "one", kg=toy_dataset.kg, config=config)
    expected, actual = read_epoch_metrics(tmp_path / "one"), read_epoch_metrics(tmp_path / "two")
    assert actual == pytest.approx(expected, abs=0.01) and actual[-1, 1] > 0.9


def test_killed_rank_is_reported_by_the_other_and_both_resume(small_dataset, transformer, tmp_path):
    """Both resume from the weights of rank 0, so this also shows that their weights were equal."""
    overrides = {"model": "default", "encoder": {"transformer": transformer}}
    config_path = tmp_path / "settings.json"
    config_path.write_text(json.dumps(merge_settings(TINY_CONFIG, overrides)))
    arguments = ["train", "--data", small_dataset.data, "--kg", small_dataset.kg]
    arguments += ["--epochs", 2, "--config", config_path, "--out"]

    def run_training(name, kill_points=(None, None)):
        argv = [*arguments, tmp_path / name]
        return run_on_ranks(
            lambda member: run_interrupted(argv, kill_points[member.rank], member=member)
        )

    run_training("reference")
    never = "writing", 0  # there is no call 0, but a kill point makes checkpoints due
    first, second = run_training("out", [never, ("tuning", 5)])
    assert (first.exit_code, second.exit_code) == (1, -signal.SIGKILL)
    assert "lost its connection" in first.output and "Traceback" not in first.output
    first, second = run_training("out", [("training", 20), never])
    assert second.exit_code == 1 and "lost its connection" in second.output
    first, second = run_training("out")
    assert "Resuming the training" in first.output and "Epoch" not in second.output
    assert first.call_counts["tuning"] == second.call_counts["tuning"] == 0
    expected, actual = (tmp_path / name / "network-0.safetensors" for name in ("reference", "out"))
    assert actual.read_bytes() == expected.read_bytes()


def test_ranks_with_different_settings_stop_without_output(small_dataset, tmp_path):
    arguments = "train", "--data", small_dataset.data, "--model", "cnn", "--out", tmp_path / "out"
    first, second = run_on_ranks(
        lambda member: run_interrupted([*arguments, "--seed", member.rank], member=member)
    )
    assert first.exit_code == second.exit_code == 1
    assert "other data, graph or settings" in second.output
    assert not (tmp_path / "out").exists()


def run_on_rank(member, dataset, directory):
    join_test_group(member)
    shorten_training()
    config = merge_settings(TINY_CONFIG, {"model": "fast", "training": {"cross_fit": False}})
    run = factloom.run(dataset.corpus, dataset.kg, directory / "out", epochs=3, config=config)
    weights = run.model.document_model.network.state_dict()
    (directory / f"weights.{member.rank}").write_bytes(safetensors.torch.save(weights))


def test_run_on_two_ranks_trains_one_document_model(tmp_path):
    dataset = ToyDataset(tmp_path, people=30)
    exit_codes = run_on_ranks(
        lambda member: run_in_subprocess(run_on_rank, member, dataset, tmp_path)
    )
    assert exit_codes == [0, 0]
    expected = (tmp_path / "out/model/documents/network.safetensors").read_bytes()
    assert all((tmp_path / f"weights.{rank}").read_bytes() == expected for rank in (0, 1))


def test_align_command_under_torchrun_is_refused(small_dataset, tmp_path):
    arguments = "align", "--corpus", small_dataset.corpus, "--kg", small_dataset.kg
    arguments += "--out", tmp_path / "out"
    for result in run_on_ranks(lambda member: run_interrupted(arguments, member=member)):
        assert (
            result.exit_code == 1 and "Only `train` and `run` work under torchrun" in result.output
        )


def test_train_under_real_torchrun_logs_and_saves_once(small_dataset, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = "--master-addr", "127.0.0.1", "--master-port", listener.getsockname()[1]
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2, *address
    arguments = "train", "--data", small_dataset.data, "--model", "cnn", "--epochs", 1
    result = subprocess.run(
        list(map(str, [*torchrun, "-m", "factloom", *arguments, "--out", tmp_path / "model"])),
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Model in") == result.stderr.count("Training network") == 1
    assert factloom.load(tmp_path / "model").config.model == "cnn"
