"""The speed of factloom against OpenNRE and PyKEEN, in one run.

A row is one ordered pair in one sentence. OpenNRE gets a sample of the rows, since its rate does
not rise with their number, and its time is scaled. Our slower models get a sample too.
"""

import gzip
import json
import os
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
import orjson

import factloom
from benchmarks.measurement import Row, call_in_subprocess, get_peak_gb, print_table, time_call
from benchmarks.subsets import SPLITS, read_split_lines, sample_bags
from factloom.config.schema import Config
from factloom.io.datasets.splits import read_bags
from factloom.metrics.ranking import LabeledScores, compute_ranking_metrics

TaskName = Literal["pcnn-att", "er-hg", "default", "default-every-pair", "metrics", "transe"]
Fractions = tuple[float, float]  # of the training rows and of the test rows


class Task(NamedTuple):
    model: str | None  # None times the metrics alone
    fractions: Fractions
    peer_task: str  # see `opennre_peer.py`
    peer_fractions: Fractions


TASKS: dict[TaskName, Task] = {
    "pcnn-att": Task("pcnn-att", (1, 1), "pcnn", (0.05, 0.15)),
    "er-hg": Task("er-hg", (0.2, 0.3), "pcnn", (0.05, 0.15)),
    "default": Task("default", (0.08, 0.3), "transformer", (0.001, 0.006)),
    "default-every-pair": Task("default", (0.4, 0.4), "default-every-pair", (0.003, 0.005)),
    "metrics": Task(None, (0, 1), "metrics", (0, 1)),
}
STAGE_SPLITS = {"training": "train", "scoring": "test", "metrics": "test"}
PEER_EPOCHS, PEER_AUC = 10, 0.40  # OpenNRE's best AUC on wiki-bags, and the epochs to reach it
EPOCHS_TO_PEER_AUC = {"pcnn-att": 2}  # the other models train for one epoch
PYKEEN_EPOCHS = 20, 100
PEER_SCRIPTS = Path(__file__).parents[1] / "peer_scripts"
TUNED_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**32 - 1)}


def compare_speed(
    data: Path, /, *, peer: str, only: tuple[TaskName, ...] = get_args(TaskName), scale: float = 1
) -> None:
    """Time training, scoring, metrics and TransE against OpenNRE and PyKEEN.

    Parameters
    ----------
    data
        The directory with wiki/, wiki-bags/ and fb15k237/.
    peer
        A Python interpreter that has open-nre==0.1.1, six and pykeen.
    only
        The tasks to measure.
    scale
        Multiplies the sample sizes, as a GPU needs.
    """
    with tempfile.TemporaryDirectory() as directory:
        comparison = SpeedComparison(data, peer, Path(directory), scale)
        for name in only:
            if name == "transe":
                print_table(list(comparison.compare_embedding()))
            else:
                print_table(list(comparison.compare_extraction(name)))


class SpeedComparison:
    """Runs each side in a process of its own, so that each has its own peak memory."""

    def __init__(self, data: Path, interpreter: str, directory: Path, scale: float):
        self._data, self._interpreter = data, interpreter
        self._directory, self._scale = directory, scale
        self._opennre_results: dict[str, tuple[dict[str, int], list[Row]]] = {}

    def compare_extraction(self, name: TaskName) -> Iterator[Row]:
        task, bags, directory = TASKS[name], self._data / "wiki-bags", self._directory / name
        if name == "default-every-pair":
            bags = call_in_subprocess(_align_every_pair, self._data, self._directory / "aligned")
        peer_row_counts, peer_runs = self._run_opennre(task, bags)
        unit = "sentence" if task.model == "default" else "pair"
        row_counts = sample_bags(bags, directory, self._scale_fractions(task.fractions), unit)
        if task.model:
            kg = [self._data / "wiki/kg"] if task.model == "er-hg" else []
            run = call_in_subprocess(_time_model, task.model, directory, kg)
        else:
            run = call_in_subprocess(_time_metrics, directory)

        for stage, split in STAGE_SPLITS.items():
            if stage in run:
                factor = row_counts[split] / peer_row_counts[split]
                label = {"task": f"{name}, {stage}", "rows": row_counts[split]}
                yield label | _compare_runs(run, stage, peer_runs, stage, factor)
        if "auc" in run:
            factor = PEER_EPOCHS * row_counts["train"] / peer_row_counts["train"]
            title = f"{name}, from the files to AUC {run['auc']:.3f} (peer {PEER_AUC:.2f})"
            label = {"task": title, "rows": row_counts["train"]}
            yield label | _compare_runs(run, "total_training", peer_runs, "training", factor)

    def compare_embedding(self) -> Iterator[Row]:
        kg, out = self._data / "fb15k237", self._directory / "embedding"
        for epochs in PYKEEN_EPOCHS:
            peer_runs = self._run_peer("pykeen_peer.py", kg, str(epochs))
            peer_mrr = peer_runs[0]["mrr"]
            run = call_in_subprocess(_time_embedding, kg, out, peer_mrr)
            label = {"task": f"TransE, to MRR {run['mrr']:.3f} (peer {peer_mrr:.3f})"}
            yield label | _compare_runs(run, "training", peer_runs, "training", 1)

    def _scale_fractions(self, fractions: Fractions) -> Fractions:
        return fractions[0] * self._scale, fractions[1] * self._scale

    def _run_opennre(self, task: Task, bags: Path) -> tuple[dict[str, int], list[Row]]:
        """Return the peer's row counts and runs, which tasks with one `peer_task` share."""
        if task.peer_task not in self._opennre_results:
            directory = self._directory / f"peer {task.peer_task}"
            fractions = self._scale_fractions(task.peer_fractions)
            row_counts = sample_bags(bags, directory, fractions, "pair")
            transformer = Config().encoder.transformer
            runs = self._run_peer("opennre_peer.py", task.peer_task, directory, transformer)
            self._opennre_results[task.peer_task] = row_counts, runs
        return self._opennre_results[task.peer_task]

    def _run_peer(self, script: str, *arguments: str | Path) -> list[Row]:
        """Run `script` with glibc's default allocator settings, and then with tuned ones."""
        command = [self._interpreter, PEER_SCRIPTS / script, *arguments]
        outputs = (
            subprocess.check_output(command, env=os.environ | variables)
            for variables in ({}, TUNED_ALLOCATOR)
        )
        return [json.loads(output.splitlines()[-1]) for output in outputs]


def _compare_runs(
    run: Row, stage: str, peer_runs: list[Row], peer_stage: str, peer_factor: float
) -> Row:
    """Return the times and ratios of one stage. The peer's times are scaled by `peer_factor`."""
    peer_seconds, tuned_seconds = (peer_run[peer_stage] * peer_factor for peer_run in peer_runs)
    return {
        "time": run[stage],
        "peer_time": peer_seconds,
        "ratio": peer_seconds / run[stage],
        "to_tuned_allocator": tuned_seconds / run[stage],
        "peak_gb": run["peak_gb"],
        "peer_peak_gb": peer_runs[0]["peak_gb"],
    }


def _align_every_pair(data: Path, directory: Path) -> Path:
    """Write bags of all the pairs that share a sentence in one shard, as extraction sees them.

    The rows are split by sentence, so the splits share pairs and serve only for timing.
    """
    shard, relations = min((data / "wiki/corpus").iterdir()), data / "wiki/targets.txt"
    config = {"alignment": {"na_ratio": 1e6, "max_sentences": 10**6}}
    factloom.align(shard, data / "wiki/kg", directory, relations=relations, config=config)
    split_lines: list[list[bytes]] = [[] for _ in SPLITS]
    for split in SPLITS:
        for line in read_split_lines(directory, split):
            split_lines[zlib.adler32(orjson.loads(line)["text"].encode()) % len(SPLITS)].append(
                line
            )
    for split, lines in zip(SPLITS, split_lines, strict=True):
        (directory / f"{split}.jsonl.gz").write_bytes(gzip.compress(b"".join(lines), 1))
    return directory


def _time_model(name: str, directory: Path, kg: list[Path]) -> Row:
    """Train on the same rows as the peer: no hard negatives, and fine-tuning on all the text."""
    model, test = directory / "model", directory / "test.jsonl"
    epochs = EPOCHS_TO_PEER_AUC.get(name, 1)
    config = {"encoder": {"epochs": 1}, "training": {"decoys": 0}}
    options = {"model": name, "epochs": epochs, "config": config, "kg": kg}
    total_seconds = time_call(lambda: factloom.train(directory, model, **options))
    stage_seconds = json.loads((model / "training.json").read_bytes())["seconds"]
    run = {
        "total_training": total_seconds,
        "training": stage_seconds["training"] / epochs,
        "scoring": time_call(factloom.predict, model, test, directory / "scores.jsonl"),
        "peak_gb": get_peak_gb(),
    }
    if name in EPOCHS_TO_PEER_AUC:
        run["auc"] = factloom.evaluate(model, test)["auc"]
    return run


def _time_metrics(directory: Path) -> Row:
    bags = read_bags(directory / "test.jsonl")
    labels = bags.to_multi_hot()
    scores = np.random.default_rng(0).random(labels.shape, np.float32)
    labeled_scores = LabeledScores(
        bags.relations, scores, labels, np.zeros(len(bags), int), bags.pair_hashes
    )
    return {"metrics": time_call(compute_ranking_metrics, labeled_scores), "peak_gb": get_peak_gb()}


def _time_embedding(kg: Path, out: Path, target_mrr: float) -> Row:
    """Double the epochs, up to 128, until the MRR reaches `target_mrr`."""
    for epochs in (2**exponent for exponent in range(8)):
        metrics = factloom.embed(kg, out, method="transe", epochs=epochs)
        if metrics["filtered_mrr"] >= target_mrr:
            break
    seconds = metrics["seconds"]["embedding"]
    return {"training": seconds, "mrr": metrics["filtered_mrr"], "peak_gb": get_peak_gb()}
