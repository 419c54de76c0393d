"""Training on bags: epochs, a running average of the weights, and selection on validation data."""

import copy
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, astuple, dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from factloom.config.schema import TrainingConfig
from factloom.execution.checkpoints import Stateful
from factloom.execution.device import copy_to_device
from factloom.execution.runtime import Runtime
from factloom.inference.scoring import compute_bag_scores
from factloom.metrics.ranking import Ranking
from factloom.nn.batches import NetworkInputs
from factloom.nn.heads.base import Targets
from factloom.nn.network import Network
from factloom.nn.tokenized_bags import RowEncodings
from factloom.training.ddp import broadcast_weights
from factloom.training.optimizers import build_optimizers
from factloom.training.step_loop import Step, StepLoop
from factloom.utils.arrays import Array, compute_segment_positions, mark_run_starts
from factloom.utils.progress import log

MIN_BATCHES = 16  # per epoch; a small dataset gets smaller batches
MIN_PATIENCE_STEPS = 200  # early stopping waits for more epochs if they are short
MIN_GAIN = 0.003  # in validation AP; a smaller gain is kept, but does not extend the training
AVERAGING_INTERVAL = 8  # steps
MAX_STEP_ROWS, MAX_ROWS_PER_BAG = 8192, 16  # a step reads the larger of the two limits
GROUPED_RATE_FACTOR = 0.01  # of the learning rate, in the stage that groups bags
GROUPED_EPOCH_FRACTION = 0.25  # if the number of epochs is given


@dataclass(frozen=True)
class LabeledInputs:
    inputs: NetworkInputs
    labels: Array  # [bags, relations], boolean
    support_labels: Array  # the same, or completed by rules

    def attach_encodings(self, encodings: RowEncodings | None) -> Self:
        texts = replace(self.inputs.texts, encodings=encodings)
        return replace(self, inputs=replace(self.inputs, texts=texts))


@dataclass(frozen=True)
class Epoch:
    """Its fields are those of `epochs` in metrics.json."""

    loss: float
    valid_ap: float | None
    seconds: float
    grouped: bool


def serialize_histories(histories: list[list[Epoch]]) -> dict[str, Any]:
    return {"epochs": [[asdict(epoch) for epoch in history] for history in histories]}


@dataclass
class TrainerState:
    rng_state: Mapping[str, Any]  # before the current epoch
    history: list[Epoch] = field(default_factory=list)
    best_ap: float = -1
    last_gain_epoch: int = 0
    stage_step_count: int = 0
    epoch_seconds: float = 0

    def state_dict(self) -> dict[str, Any]:
        return vars(self) | {"history": list(map(astuple, self.history))}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state, history=[Epoch(*epoch) for epoch in state["history"]])


@dataclass
class Trainer:
    """Trains `network` on the bags `bag_indices` of `train`, and leaves it at its best epoch."""

    network: Network
    train: LabeledInputs
    bag_indices: Array
    valid: LabeledInputs
    config: TrainingConfig
    rng: np.random.Generator
    runtime: Runtime
    head_rate_factor: float = 1

    def __post_init__(self) -> None:
        self.state = TrainerState(self.rng.bit_generator.state)

    def train_network(self) -> list[Epoch]:
        self.network.head.prepare_training(
            self.network.encoder, self.train.inputs, self.bag_indices
        )
        broadcast_weights(self.network, self.runtime.distributed)
        epochs, rate = self.config.epochs, self.config.learning_rate
        if (group_size := self.network.head.group_size) == 1:
            self._run_stage(epochs, rate, 1)
        else:
            grouped_epochs = math.ceil(GROUPED_EPOCH_FRACTION * (epochs - 1)) if epochs else 0
            self._run_stage(epochs and epochs - grouped_epochs, rate, 1)
            self._run_stage(epochs and grouped_epochs, rate * GROUPED_RATE_FACTOR, group_size)
        self.network.eval()
        return self.state.history

    def _run_stage(self, epochs: int | None, learning_rate: float, group_size: int) -> None:
        """Train for `epochs`, or until early stopping if that is None."""
        network, average = copy.deepcopy(self.network), copy.deepcopy(self.network)
        optimizers = build_optimizers(network, learning_rate, self.config, self.head_rate_factor)
        loop = StepLoop(network, optimizers, self.runtime.distributed)
        examples = self._list_examples()
        batch_size = min(self.config.batch_size, math.ceil(len(examples) / MIN_BATCHES))
        batch_count = math.ceil(len(examples) / batch_size)
        patience = max(self.config.patience, math.ceil(MIN_PATIENCE_STEPS / batch_count))
        min_update_weight = min(0.5, 2 * AVERAGING_INTERVAL / batch_count)  # half an epoch's memory
        state, first_epoch = self.state, len(self.state.history)
        state.stage_step_count, state.last_gain_epoch = 0, first_epoch
        inputs = self.network, self.train, self.bag_indices, self.valid, first_epoch
        transients: list[Stateful] = [network, average, loop, *optimizers]
        checkpoint = self.runtime.checkpoints.open_checkpoint(
            "training", inputs, self.runtime.device, [state, self.network], transients
        )
        checkpoint.restore_state(distributed=self.runtime.distributed)

        def is_finished() -> bool:
            if epochs is None:
                return len(state.history) - state.last_gain_epoch >= patience
            return len(state.history) - first_epoch >= epochs

        def record_step() -> None:
            update_count, remainder = divmod(state.stage_step_count, AVERAGING_INTERVAL)
            if not remainder:
                _update_average(average, network, max(min_update_weight, 4 / (4 + update_count)))
            state.stage_step_count += 1
            state.epoch_seconds = time.perf_counter() - start_time

        while not is_finished():
            epoch, start_time = len(state.history) + 1, time.perf_counter() - state.epoch_seconds
            self.rng.bit_generator.state = state.rng_state
            steps = self._generate_steps(network, examples, batch_count, group_size)
            loss = loop.run_steps(steps, batch_count, f"Epoch {epoch}", checkpoint, record_step)
            loop.losses.clear()
            ap = self._compute_validation_ap(average)
            if epoch % patience == 0 or patience == self.config.patience:
                log.info("Epoch %d: loss %.3f, validation AP %.3f", epoch, loss, ap or math.nan)
            seconds = round(time.perf_counter() - start_time, 2)
            self._finish_epoch(Epoch(loss, ap, seconds, group_size > 1), average)
            if is_finished():
                checkpoint.save_state(is_finished=True)

    def _finish_epoch(self, epoch: Epoch, average: Network) -> None:
        state, ap = self.state, epoch.valid_ap or 0
        state.history.append(epoch)
        state.rng_state, state.epoch_seconds = self.rng.bit_generator.state, 0
        if ap > state.best_ap + MIN_GAIN:
            state.last_gain_epoch = len(state.history)
        if ap >= state.best_ap:  # without validation facts, the last epoch is kept
            self.network.load_state_dict(average.state_dict())
            state.best_ap = ap

    def _list_examples(self) -> Array:
        """Return rows [n, 2] of a bag index and a class to learn from it, where 0 is NA."""
        labels = self.train.labels[self.bag_indices]
        bags, classes = np.nonzero(np.column_stack([~labels.any(1), labels]))
        examples = np.column_stack([self.bag_indices[bags], classes])
        return examples if self.network.head.is_single_label else examples[mark_run_starts(bags)]

    def _generate_steps(
        self, network: Network, examples: Array, batch_count: int, group_size: int
    ) -> Iterator[Step]:
        """Yield a shuffled epoch, in which up to `group_size` bags of a relation stay together."""
        distributed = self.runtime.distributed
        examples = examples[self.rng.permutation(len(examples))]
        examples = examples[np.argsort(examples[:, 1], kind="stable")]
        classes = examples[:, 1]
        is_group_start = (compute_segment_positions(classes) % group_size == 0) | (classes == 0)
        group_count = is_group_start.sum()
        group_ids = self.rng.permutation(group_count)[np.cumsum(is_group_start) - 1]
        order = np.argsort(group_ids, kind="stable")
        batch_ids = group_ids[order] * batch_count // group_count
        for batch in np.split(order, np.flatnonzero(mark_run_starts(batch_ids))[1:]):
            groups = group_ids[batch] - group_ids[batch[0]]
            is_local, weight = distributed.shard_batch(groups)
            local_groups = groups[is_local] // distributed.world_size if group_size > 1 else None
            local_examples = examples[batch[is_local]]
            yield Step(partial(self._compute_loss, network, local_examples, local_groups), weight)

    def _compute_loss(
        self, network: Network, examples: Array, groups: Array | None
    ) -> torch.Tensor:
        (bags, classes), train = examples.T, self.train
        to_tensor = partial(copy_to_device, device=network.device)
        targets = Targets(
            to_tensor(train.labels[bags]).float(),
            to_tensor(classes),
            None if groups is None else to_tensor(groups),
            to_tensor(train.support_labels[bags]).float(),
        )
        row_limit = max(MAX_STEP_ROWS, MAX_ROWS_PER_BAG * len(bags))
        texts = train.inputs.texts.subsample_rows(bags, row_limit)
        return network.compute_loss(replace(train.inputs, texts=texts), bags, targets)

    def _compute_validation_ap(self, network: Network) -> float | None:
        distributed, inputs = self.runtime.distributed, self.valid.inputs
        scores = np.zeros((len(inputs), 1 + network.relation_count), np.float32)
        local_bags = np.arange(distributed.rank, len(inputs), distributed.world_size)
        scores[local_bags] = compute_bag_scores(network, inputs, local_bags)
        distributed.all_reduce(torch.from_numpy(scores))
        return Ranking.from_scores(scores[:, 1:], self.valid.labels).ap


@torch.no_grad()
def _update_average(average: nn.Module, network: nn.Module, weight: float) -> None:
    """`AveragedModel` would also interpolate a frozen encoder, which has most of the weights."""
    for averaged, current in zip(average.parameters(), network.parameters(), strict=True):
        if current.requires_grad:
            averaged.lerp_(current, weight)
