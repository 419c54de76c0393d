"""Fine-tuning of a shared encoder, sentence by sentence, so each is read once for all its pairs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from factloom.config.schema import Config
from factloom.execution.device import copy_to_device
from factloom.execution.runtime import Runtime
from factloom.nn.network import Network
from factloom.nn.tokenized_bags import TokenizedBags
from factloom.training.ddp import broadcast_weights
from factloom.training.optimizers import build_optimizers
from factloom.training.step_loop import Step, StepLoop
from factloom.utils.arrays import (
    Array,
    RaggedArray,
    compute_segment_positions,
    mark_run_starts,
    split_by_cost,
)
from factloom.utils.progress import log

BATCH_TOKENS, MIN_BATCHES = 1200, 250
TOKEN_FRACTION, MAX_TOKENS = 0.45, 2_500_000  # of the training text that is read
MIN_TOKENS, MAX_EPOCHS = 600_000, 5  # a small dataset is read several times
SORT_WINDOW = 2000  # sentences that are sorted by length together, to reduce padding
MAX_SENTENCE_ROWS = 128  # in one step
# A fact has more weight than an NA pair, and more still if its relation is rare.
FACT_WEIGHT, RARITY_EXPONENT = 4, 0.5
WARMUP_FRACTION = 0.05
RATE_FACTOR = 0.3  # of the learning rate
MAX_GRADIENT_NORM = 5


def finetune_encoder(
    network: Network,
    texts: TokenizedBags,
    labels: Array,
    bag_indices: Array,
    config: Config,
    rng: np.random.Generator,
    runtime: Runtime,
) -> None:
    """Train the encoder and the support classifier on `labels` [bags, relations], then freeze the
    encoder.

    A row takes its bag's labels and an equal part of its weight, since a pair that often co-occurs
    is seldom stated each time. Sentences are sampled by the weight of their rows.
    """
    bag_rows = texts.rows[bag_indices]
    rows, row_bags = bag_rows.values, bag_indices[bag_rows.row_ids]
    sentences, lengths = _group_rows_by_window(texts, rows)
    weights = _compute_bag_weights(labels)[row_bags] / texts.rows.sizes[row_bags]
    sampling_rates = np.sqrt(
        np.add.reduceat(weights[sentences.values] ** 2, sentences.offsets[:-1])
    )
    sampling_rates /= sampling_rates.sum()
    token_budget = _compute_token_budget(lengths.sum(), config)
    sample_size = max(1, round(token_budget / (sampling_rates @ lengths)))
    sample = np.searchsorted(sampling_rates.cumsum(), (np.arange(sample_size) + 0.5) / sample_size)
    batches = [sample[batch] for batch in _generate_batches(lengths[sample], rng)]
    weights *= len(batches) / (sample_size * weights.sum())

    def compute_loss(sentence_indices: Array) -> Tensor:
        batch = sentences[sentence_indices]
        batch_bags = row_bags[batch.values]
        batch_weights = weights[batch.values] / sampling_rates[sentence_indices][batch.row_ids]
        tokens = texts.build_token_batch(
            rows[batch.values], batch_bags, network.device, config.training.name_dropout
        )
        logits = network.compute_support_logits(network.encoder(tokens).vectors, is_finetuning=True)
        targets, weight = (
            copy_to_device(array, network.device).to(logits.dtype)
            for array in (labels[batch_bags], batch_weights[:, None])
        )
        return F.binary_cross_entropy_with_logits(logits, targets, weight, reduction="sum")

    def build_step(index: int, batch: Array) -> Step:
        is_local, weight = runtime.distributed.shard_batch(np.arange(len(batch)))
        rate_factor = min((index + 1) / (WARMUP_FRACTION * len(batches)), 1 - index / len(batches))
        # The loss is a sum, so a process's part counts in full or not at all.
        return Step(partial(compute_loss, batch[is_local]), float(weight > 0), rate_factor)

    broadcast_weights(network, runtime.distributed)
    learning_rate = RATE_FACTOR * config.training.learning_rate
    optimizers = build_optimizers(network, learning_rate, config.training)
    module = nn.ModuleList([network.encoder, network.support_classifier])
    loop = StepLoop(module, optimizers, runtime.distributed, MAX_GRADIENT_NORM)
    inputs = network, texts, labels, bag_indices, batches
    checkpoint = runtime.checkpoints.open_checkpoint(
        "tuning", inputs, runtime.device, [network, loop], optimizers
    )
    checkpoint.restore_state(distributed=runtime.distributed)
    steps = map(build_step, range(len(batches)), batches)
    mean_loss = loop.run_steps(steps, len(batches), "Tuning the encoder", checkpoint)
    checkpoint.save_state(is_finished=True)
    log.info("Tuned the encoder on %d sentences: loss %.3f", sample_size, mean_loss)
    network.encoder.requires_grad_(False)


def _compute_bag_weights(labels: Array) -> Array:
    counts = labels.sum(0, dtype=float).clip(min=1)
    rarity = counts**-RARITY_EXPONENT * counts.sum() / (counts ** (1 - RARITY_EXPONENT)).sum()
    return (labels * (FACT_WEIGHT * rarity).astype(np.float32)).max(1, initial=1)


def _compute_token_budget(token_count: int, config: Config) -> float:
    """Return how many tokens to read of a training text that has `token_count`."""
    if config.encoder.epochs:
        return config.encoder.epochs * token_count
    epoch_limit = min(config.training.epochs or MAX_EPOCHS, MAX_EPOCHS) * token_count
    return min(max(TOKEN_FRACTION * token_count, MIN_TOKENS), MAX_TOKENS, epoch_limit)


def _group_rows_by_window(texts: TokenizedBags, rows: Array) -> tuple[RaggedArray, Array]:
    """Return groups of indices into `rows` that read the same tokens, and their token counts."""
    starts, ends = texts.compute_windows(rows)
    order = np.lexsort((*starts.T, *ends.T))
    group_ids = np.cumsum(mark_run_starts(*starts[order].T, *ends[order].T))
    group_starts = np.flatnonzero(compute_segment_positions(group_ids) % MAX_SENTENCE_ROWS == 0)
    groups = RaggedArray(np.append(group_starts, len(rows)), order)
    return groups, (ends - starts).sum(1)[order[group_starts]]


def _generate_batches(lengths: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield shuffled batches of the indices of sentences with similar `lengths`."""
    batch_tokens = min(BATCH_TOKENS, lengths.sum() // MIN_BATCHES)
    order = rng.permutation(len(lengths))
    order = order[np.lexsort((lengths[order], np.arange(len(order)) // SORT_WINDOW))]
    batches = list(split_by_cost(lengths[order], batch_tokens))
    return (order[batches[index]] for index in rng.permutation(len(batches)))
