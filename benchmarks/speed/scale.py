"""Time, peak memory and disk usage of the streaming commands, as the corpus or the graph grows."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from benchmarks.measurement import FACTLOOM_COMMAND, Row, call_in_subprocess, get_peak_gb
from benchmarks.subsets import link_shards
from factloom.data.segmentation import find_sentence_starts
from factloom.io.corpus import read_corpus

Command = Literal["align", "run", "extract"]

SHARD_COUNT = 10  # of the wiki corpus
SENTENCE_SHIFT = 1009  # per copy of the corpus
DISK_POLL_SECONDS = 2
SENTENCE = "Marie Curie was born in Warsaw and died in France."


def measure_corpus_scale(
    data: Path,
    /,
    *,
    out: Path,
    shards: tuple[int, ...] = (1, 10, 100),
    commands: tuple[Command, ...] = get_args(Command),
    model: Path | None = None,
    workers: int | None = None,
) -> None:
    """Measure `align`, `run --model fast --epochs 1` and `extract` as the corpus grows.

    Parameters
    ----------
    data
        The directory with wiki/.
    out
        The output directory. Corpora that it already has are reused.
    shards
        The corpus sizes. Above 10, the corpus consists of altered copies of all ten shards.
    model
        The model of `extract`. By default, that of the first `run`.
    """
    out.mkdir(parents=True, exist_ok=True)
    model = model or out / f"run-{shards[0]}/out"
    for shard_count in shards:
        corpus = out / f"corpus-{shard_count}"
        if not corpus.exists():
            create_corpus = link_shards if shard_count <= SHARD_COUNT else _write_altered_shards
            create_corpus(data, shard_count, corpus)
        for command in commands:
            directory = out / f"{command}-{shard_count}"
            arguments = _build_arguments(command, data, corpus, data / "wiki/kg", model, directory)
            arguments += ["--workers", str(workers)] if workers else []
            usage = _measure_command(arguments, directory)
            print(json.dumps({"command": command, "shards": shard_count, **usage}), flush=True)


def measure_graph_scale(
    data: Path, /, *, out: Path, triples: tuple[int, ...] = (1_000_000, 10_000_000)
) -> None:
    """Measure `align`, `run --model fast --epochs 1` and `extract` on one shard as the graph grows.

    Parameters
    ----------
    data
        The directory with wiki/.
    out
        The output directory. Graphs that it already has are reused.
    triples
        The graph sizes. The graph is the wiki graph and renamed copies of it.
    """
    shard = min((data / "wiki/corpus").iterdir())
    for triple_count in triples:
        root = out / str(triple_count)
        if not (kg := root / "kg").exists():
            degree = call_in_subprocess(_write_enlarged_graph, data / "wiki/kg", triple_count, kg)
            print(json.dumps({"triples": triple_count, "largest_degree": degree}), flush=True)
        (sentence := root / "sentence.txt").write_text(SENTENCE)
        jobs = [*((command, shard) for command in get_args(Command)), ("extract", sentence)]
        for command, corpus in jobs:
            directory = root / command
            arguments = _build_arguments(command, data, corpus, kg, root / "run/out", directory)
            row = {"triples": triple_count, "command": command, "corpus": corpus.name}
            print(json.dumps(row | _measure_command(arguments, directory)), flush=True)


def _build_arguments(
    command: Command, data: Path, corpus: Path, kg: Path, model: Path, directory: Path
) -> list[str | Path]:
    """Return the arguments of a `command` that writes inside `directory`."""
    if command == "extract":
        return [command, model, "--corpus", corpus, "--out", directory / "facts.parquet"]
    sources = ["--corpus", corpus, "--kg", kg, "--relations", data / "wiki/targets.txt"]
    training = ["--model", "fast", "--epochs", "1"] if command == "run" else []
    return [command, *sources, *training, "--out", directory / "out"]


def _measure_command(arguments: list[str | Path], directory: Path) -> Row:
    """Run a command that writes inside `directory`. The CPU time is the sum over its processes,
    and the peak memory is that of the largest."""
    start, disk_sizes, finished = time.perf_counter(), [0], threading.Event()

    def poll_disk_usage() -> None:
        while not finished.wait(DISK_POLL_SECONDS):
            with suppress(FileNotFoundError):
                disk_sizes.append(_compute_directory_size(directory))

    threading.Thread(target=poll_disk_usage, daemon=True).start()
    process = subprocess.Popen([*FACTLOOM_COMMAND, *arguments], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    finished.set()
    if exit_code := os.waitstatus_to_exitcode(status):
        sys.exit(f"`factloom {arguments[0]}` exited with code {exit_code}.")
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(get_peak_gb(usage), 2),
        "disk_gb": round(max(*disk_sizes, _compute_directory_size(directory)) / 1e9, 2),
    }


def _compute_directory_size(directory: Path) -> int:
    size = 0
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size


def _bisect_sentences(text: str) -> Iterator[tuple[str, str]]:
    """Yield each sentence of `text`, split at a space near its middle."""
    for start, end in pairwise([*find_sentence_starts(text, "en"), len(text)]):
        middle = max(start, text.find(" ", (start + end) // 2, end))
        yield text[start:middle], text[middle:end]


def _write_altered_shards(data: Path, shard_count: int, directory: Path) -> None:
    """Write copies of the wiki corpus in which each sentence has another's second half. So no
    sentence repeats, and there are new pairs as well as more sentences for the existing ones."""
    directory.mkdir()
    for shard in sorted((data / "wiki/corpus").iterdir()):
        documents = [
            (document.id, list(_bisect_sentences(document.text))) for document in read_corpus(shard)
        ]
        suffixes = [suffix for _, sentences in documents for _, suffix in sentences]
        for copy in range(1, shard_count // SHARD_COUNT + 1):
            shift = copy * SENTENCE_SHIFT
            shifted_suffixes = iter(suffixes[shift:] + suffixes[:shift])
            with gzip.open(directory / f"{copy}-{shard.name}", "wt", 1) as file:
                for document_id, sentences in documents:
                    text = "".join(prefix + next(shifted_suffixes) for prefix, _ in sentences)
                    print(json.dumps({"id": f"{document_id} {copy}", "text": text}), file=file)


def _write_enlarged_graph(kg: Path, triple_count: int, directory: Path) -> int:
    """Write `kg` and copies of it, up to `triple_count` triples, and return the largest degree.

    A copied entity gets a name made of words of the real ones. Half of the copied triples keep
    their real tail, so that hubs grow with the graph, as they do in Wikidata.
    """
    directory.mkdir(parents=True)
    shutil.copyfile(kg / "relations.tsv", directory / "relations.tsv")
    with gzip.open(kg / "triples.tsv.gz", "rt") as file:
        header, *triples = (line.split() for line in file)
    with gzip.open(kg / "entities.jsonl.gz", "rt") as file:
        entities = list(map(json.loads, file))
    words = [word for entity in entities for word in (entity["name"] or "").split()]
    name_words = np.array([word for word in words if word.istitle()], object)
    rng, degrees = np.random.default_rng(0), Counter[str]()
    with (
        (directory / "triples.tsv").open("w") as triple_file,
        (directory / "entities.jsonl").open("w") as entity_file,
    ):
        print(*header, sep="\t", file=triple_file)
        entity_file.writelines(json.dumps(entity) + "\n" for entity in entities)
        for copy, written_count in enumerate(range(0, triple_count, len(triples))):
            suffix, originals = f"-{copy}" if copy else "", triples[: triple_count - written_count]
            renames_tail = (rng.random(len(originals)) < 0.5).tolist()
            copies = [
                (head + suffix, relation, tail + suffix if is_renamed else tail)
                for (head, relation, tail), is_renamed in zip(originals, renames_tail, strict=True)
            ]
            triple_file.writelines("\t".join(triple) + "\n" for triple in copies)
            degrees.update(entity_id for triple in copies for entity_id in triple[::2])
            for entity in entities if copy else ():
                if (entity_id := entity["id"] + suffix) in degrees:
                    indices = rng.integers(len(name_words), size=(1 + len(entity["aliases"]), 2))
                    name, *aliases = map(" ".join, name_words[indices])
                    renamed = entity | {"id": entity_id, "name": name, "aliases": aliases}
                    entity_file.write(json.dumps(renamed) + "\n")
    return max(degrees.values())
