"""The optimization of a document network on a sample of windows."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from factloom.execution.device import flush_denormals
from factloom.execution.runtime import Runtime
from factloom.nn.document.batches import generate_batches
from factloom.nn.document.network import DocumentNetwork
from factloom.nn.document.windows import Windows
from factloom.training.ddp import broadcast_weights
from factloom.training.document.objective import Objective
from factloom.training.muon import Muon
from factloom.training.step_loop import Step, StepLoop
from factloom.utils.arrays import Array
from factloom.utils.progress import log

BATCH_TOKENS, MIN_BATCH_TOKENS = 3000, 300
MIN_STEPS = 300  # a small sample has smaller batches
SORT_WINDOW = 600  # draws that are sorted by length together, to reduce padding
ADAM_RATE, MUON_RATE, WEIGHT_DECAY = 6e-3, 8e-3, 0.05
WARMUP_FRACTION, DECAY_FRACTION = 0.05, 2 / 3
MAX_GRADIENT_NORM = 1


def train_network(
    network: DocumentNetwork,
    windows: Windows,
    draw_counts: Array,
    objective: Objective,
    seed: int,
    runtime: Runtime,
) -> None:
    """Train on each of `windows` as often as `draw_counts` says, resuming from a checkpoint."""
    lengths = windows.tokens.sizes
    token_count = lengths @ draw_counts
    batch_tokens = int(np.clip(token_count // MIN_STEPS, MIN_BATCH_TOKENS, BATCH_TOKENS))
    batches = _build_batches(lengths, draw_counts, batch_tokens, np.random.default_rng(seed))

    def compute_loss(index: int, is_local: Array) -> Tensor:
        rng = np.random.default_rng([seed, index])  # so a resumed run draws the same
        return (
            objective.compute_loss(network, windows[batches[index][is_local]], rng) / batch_tokens
        )

    def build_step(index: int) -> Step:
        progress = index / len(batches)
        warmup = (index + 1) / (WARMUP_FRACTION * len(batches))
        rate_factor = min(warmup, 1, (1 - progress) / DECAY_FRACTION)
        is_local, weight = runtime.distributed.shard_batch(np.arange(len(batches[index])))
        # The loss is a sum, so a process's part counts in full or not at all.
        return Step(partial(compute_loss, index, is_local), float(weight > 0), rate_factor)

    broadcast_weights(network, runtime.distributed)
    optimizers = _build_optimizers(network)
    loop = StepLoop(network, optimizers, runtime.distributed, MAX_GRADIENT_NORM)
    tables = objective.positives, objective.rejected
    inputs = network, windows, batches, objective.graph, tables, objective.config
    checkpoint = runtime.checkpoints.open_checkpoint(
        "document training", inputs, runtime.device, [network, loop], optimizers
    )
    checkpoint.restore_state(distributed=runtime.distributed)
    steps = map(build_step, range(len(batches)))
    with flush_denormals():
        mean_loss = loop.run_steps(steps, len(batches), "Training on documents", checkpoint)
    checkpoint.save_state(is_finished=True)
    log.info("Trained the document model on %d tokens: loss %.3f", token_count, mean_loss)
    network.eval()


def _build_batches(
    lengths: Array, draw_counts: Array, batch_tokens: int, rng: np.random.Generator
) -> list[Array]:
    draws = rng.permutation(np.repeat(np.arange(len(lengths)), draw_counts))
    batches = [
        chunk[batch]
        for chunk in np.array_split(draws, 1 + len(draws) // SORT_WINDOW)
        for batch in generate_batches(lengths[chunk], batch_tokens)
    ]
    return [batches[index] for index in rng.permutation(len(batches))]


def _build_optimizers(network: DocumentNetwork) -> list[torch.optim.Optimizer]:
    """Return Muon for the hidden matrices, and AdamW for the other parameters."""
    matrices, others = list[Tensor](), list[Tensor]()
    for name, parameter in network.named_parameters():
        is_hidden = parameter.ndim == 2 and "embedding" not in name and "output" not in name
        (matrices if is_hidden else others).append(parameter)
    adam = torch.optim.AdamW(others, ADAM_RATE, (0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)
    return [adam, Muon(matrices, MUON_RATE, WEIGHT_DECAY)]
