"""The optimization loop that fine-tuning, pretraining and training share."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from factloom.errors import FactloomError
from factloom.execution.checkpoints import Checkpoint
from factloom.execution.distributed import SINGLE_PROCESS, DistributedContext
from factloom.training.ddp import Replica
from factloom.utils.progress import track_progress


class Step(NamedTuple):
    compute_loss: Callable[[], Tensor]  # of this process's part of the batch
    weight: float = 1  # of that part in the batch
    rate_factor: float = 1  # of each parameter group's initial learning rate


class StepLoop:
    """Optimizes `module`. Its state is the loss of each step so far, so a checkpoint that includes
    the loop resumes at the next step."""

    def __init__(
        self,
        module: nn.Module,
        optimizers: Sequence[torch.optim.Optimizer],
        distributed: DistributedContext = SINGLE_PROCESS,
        max_gradient_norm: float | None = None,
    ):
        self.losses: list[Tensor | float] = []
        self._module, self._optimizers = module, optimizers
        self._replica, self._max_gradient_norm = Replica(module, distributed), max_gradient_norm
        self._initial_rates = [group["lr"] for group in self._list_parameter_groups()]

    def state_dict(self) -> dict[str, Any]:
        return {"losses": list(map(float, self.losses))}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.losses = state["losses"]

    def run_steps(
        self,
        steps: Iterable[Step],
        step_count: int | None,
        label: str,
        checkpoint: Checkpoint,
        after_step: Callable[[], None] = lambda: None,
    ) -> float:
        """Take those of `steps` that have no loss yet, and return the mean loss of all."""
        completed_count = len(self.losses)
        remaining_count = step_count and step_count - completed_count
        self._module.train()
        for step in track_progress(islice(steps, completed_count, None), label, remaining_count):
            self._take_step(step)
            after_step()
            if checkpoint.is_due:
                self._compute_mean_loss(label)
                checkpoint.save_state()
        return self._compute_mean_loss(label)

    def _take_step(self, step: Step) -> None:
        for group, rate in zip(self._list_parameter_groups(), self._initial_rates, strict=True):
            group["lr"] = rate * step.rate_factor
        self.losses.append(self._replica.compute_gradients(step.compute_loss, step.weight))
        if self._max_gradient_norm:
            nn.utils.clip_grad_norm_(self._module.parameters(), self._max_gradient_norm)
        for optimizer in self._optimizers:
            optimizer.step()
            optimizer.zero_grad()

    def _list_parameter_groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self._optimizers for group in optimizer.param_groups]

    def _compute_mean_loss(self, label: str) -> float:
        """Raise FactloomError unless the losses and the trainable weights are finite."""
        mean = torch.tensor(list(map(float, self.losses))).mean().item()
        weights = (weight for weight in self._module.parameters() if weight.requires_grad)
        if not (math.isfinite(mean) and all(weight.isfinite().all() for weight in weights)):
            raise FactloomError(
                f"The loss or a weight is no longer finite in {label.lower()}. "
                "Lower training.learning_rate."
            )
        return mean
