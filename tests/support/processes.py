"""Subprocesses that get a signal at a chosen call. They fork from a server with warm imports."""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import forkserver
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import torch.distributed as dist

from factloom import cli
from factloom.execution import checkpoints
from factloom.execution.output_directory import open_output_directory
from factloom.kg import embedding
from factloom.supervision import buckets
from factloom.training import finetuning, pretraining, trainer

PROCESS_CONTEXT = multiprocessing.get_context("forkserver")
PRELOADED_MODULES = [
    "distributed",
    "factloom.cli",
    "factloom.api.run",
    "factloom.api.training",
    "factloom.nn.encoders.span_pair",
    "factloom.nn.heads.fusion",
    "pytest",  # a new process imports the main module
    "torch._dynamo",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.bert.modeling_bert",
]
# A function that each stage calls, once or at every step.
STAGE_FUNCTIONS = {
    "alignment": "factloom.api.alignment.sample_dataset",
    "embedding": "factloom.features.entity_vectors.train_embedding",
    "tuning": "torch.nn.utils.clip_grad_norm_",
    "encoding": "factloom.nn.encoders.span_pair.SpanPairEncoder.forward",
    "reading": "factloom.inference.encoding_cache.sync_file",
    "pretraining": "factloom.nn.heads.fusion.FusionHead.compute_graph_loss",
    "training": "factloom.nn.network.Network.compute_loss",
    "validation": "factloom.training.trainer.compute_bag_scores",
    "checkpoint": "factloom.io.files.sync_file",
    "scoring": "factloom.inference.corpus.extract_new_facts",
    "document-training": "factloom.training.document.objective.Objective.compute_loss",
    "document-reading": "factloom.inference.document.corpus.find_observations",
    "writing": "factloom.model.format_v2.compute_checksum",
}
FILE_SYSTEM_EVENTS = ("os.rename", "os.mkdir", "os.rmdir", "os.remove")


class CommandResult(NamedTuple):
    exit_code: int
    output: str  # stdout and stderr
    call_counts: Counter  # by the keys of `STAGE_FUNCTIONS`


class GroupMember(NamedTuple):
    rank: int
    world_size: int
    store_url: str


def start_fork_server():
    """Start the server unless it runs. Dask would otherwise set its own modules to preload."""
    PROCESS_CONTEXT.set_forkserver_preload(PRELOADED_MODULES)
    forkserver.ensure_running()


def run_in_subprocess(function, *arguments):
    start_fork_server()
    process = PROCESS_CONTEXT.Process(target=function, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def write_version(directory, version, kill_at_event=None):
    """Write a run's output, and get SIGKILL before file system change number `kill_at_event`."""
    event_numbers = itertools.count(1)

    def count_event(event, _):
        if event in FILE_SYSTEM_EVENTS and next(event_numbers) == kill_at_event:
            signal.raise_signal(signal.SIGKILL)

    if kill_at_event:
        sys.addaudithook(count_event)
    with open_output_directory(directory, "run") as staging:
        (staging / "model").mkdir()
        for name in ("facts.jsonl", "model/weights"):
            (staging / name).write_text(version)


def run_interrupted(
    arguments, signal_at=None, signal_number=signal.SIGKILL, max_file_bytes=None, member=None
):
    """Run a command that gets `signal_number` at `signal_at`, a stage and a 1-based call number.

    With `signal_at` or `max_file_bytes`, a checkpoint is written at every opportunity.
    """
    with tempfile.TemporaryDirectory() as directory:
        output_path, calls_path = Path(directory, "output"), Path(directory, "calls")
        options = signal_at, signal_number, max_file_bytes, member
        exit_code = run_in_subprocess(
            _run_command, list(map(str, arguments)), output_path, calls_path, *options
        )
        call_counts = Counter(calls_path.read_text().split())
        return CommandResult(exit_code, output_path.read_text(), call_counts)


def run_on_ranks(function, world_size=2):
    """Call `function(member)` concurrently for each rank. It must start a process that joins."""
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(world_size) as pool:
        store_url = Path(directory, "store").as_uri()
        members = [GroupMember(rank, world_size, store_url) for rank in range(world_size)]
        return list(pool.map(function, members))


def join_test_group(member):
    """Act as a process of torchrun, with a file store for rendezvous and Gloo over loopback."""
    rank, world_size, store_url = member
    os.environ.update(TORCHELASTIC_RUN_ID="test", GLOO_SOCKET_IFNAME="lo")
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(world_size))
    dist.init_process_group("gloo", store_url, rank=rank, world_size=world_size)


def shorten_training():
    embedding.MIN_STEPS = finetuning.MIN_BATCHES = trainer.MIN_PATIENCE_STEPS = 20
    pretraining.MIN_FACTS = pretraining.FACT_CHUNK_SIZE = 20


def _run_command(
    arguments, output_path, calls_path, signal_at, signal_number, max_file_bytes, member
):
    output_file, calls_file = output_path.open("w"), calls_path.open("w", buffering=1)
    os.dup2(output_file.fileno(), 1)
    os.dup2(output_file.fileno(), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    call_counts = Counter()

    def instrument_function(stage, function):
        def record_call(*arguments, **options):
            call_counts[stage] += 1
            if (stage, call_counts[stage]) == signal_at:
                signal.raise_signal(signal_number)
            print(stage, file=calls_file)
            return function(*arguments, **options)

        return record_call

    for stage, dotted_name in STAGE_FUNCTIONS.items():
        owner, name = dotted_name.rsplit(".", 1)
        setattr(resolve_name(owner), name, instrument_function(stage, resolve_name(dotted_name)))
    shorten_training()
    if member:
        join_test_group(member)
    buckets.BUCKET_ROWS = 100
    if signal_at or max_file_bytes:
        checkpoints.MIN_INTERVAL_SECONDS = checkpoints.INTERVAL_TO_WRITE_RATIO = 0
    if max_file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    sys.argv[1:] = arguments
    cli.main()
