"""The optimizers of a network's dense and sparse parameter groups."""

import math
from typing import Any

import torch

from factloom.config.schema import TrainingConfig
from factloom.nn.network import Network
from factloom.nn.pooling import deduplicate_indices

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class RowAdam(torch.optim.Optimizer):
    """`torch.optim.SparseAdam`, without the sort that takes most of its time and stalls a GPU."""

    def __init__(self, parameter_groups: list[dict[str, Any]]):
        """Each of `parameter_groups` has one embedding table."""
        super().__init__(parameter_groups, {})
        self._gradient_buffers = [
            torch.zeros_like(group["params"][0]) for group in parameter_groups
        ]

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group, buffer in zip(self.param_groups, self._gradient_buffers, strict=True):
            if (table := group["params"][0]).grad is None:
                continue
            if not (state := self.state[table]):
                state.update(exp_avg=torch.zeros_like(table), exp_avg_sq=torch.zeros_like(table))
            step = state["step"] = state.get("step", 0) + 1
            indices = table.grad._indices()[0]
            rows, _ = deduplicate_indices(indices)  # on a GPU, duplicates write identical values
            gradient = buffer.index_add_(0, indices, table.grad._values()).index_select(0, rows)
            buffer.index_fill_(0, rows, 0)
            exp_avg = state["exp_avg"].index_select(0, rows).lerp_(gradient, 1 - BETA1)
            exp_avg_sq = state["exp_avg_sq"].index_select(0, rows)
            exp_avg_sq.lerp_(gradient.square_(), 1 - BETA2)
            state["exp_avg"].index_copy_(0, rows, exp_avg)
            state["exp_avg_sq"].index_copy_(0, rows, exp_avg_sq)
            step_size = group["lr"] * math.sqrt(1 - BETA2**step) / (1 - BETA1**step)
            denominator = exp_avg_sq.sqrt_().add_(EPSILON)
            updated = table.index_select(0, rows).addcdiv_(exp_avg, denominator, value=-step_size)
            table.index_copy_(0, rows, updated)


def build_optimizers(
    network: Network, learning_rate: float, config: TrainingConfig, head_rate_factor: float = 1
) -> list[torch.optim.Optimizer]:
    """Return AdamW for the dense parameter groups of `network`, and `RowAdam` for sparse ones."""
    unassigned = {parameter for parameter in network.parameters() if parameter.requires_grad}
    dense_groups: list[dict[str, Any]] = []
    sparse_groups: list[dict[str, Any]] = []
    for group in network.get_parameter_groups(config, head_rate_factor):
        if parameters := [parameter for parameter in group.parameters if parameter in unassigned]:
            unassigned.difference_update(parameters)
            options = {"lr": learning_rate * group.rate_factor, "weight_decay": group.weight_decay}
            groups = sparse_groups if group.is_sparse else dense_groups
            groups.append({"params": parameters, **options})
    sparse_optimizers = [RowAdam(sparse_groups)] if sparse_groups else []
    return [torch.optim.AdamW(dense_groups, learning_rate, fused=True), *sparse_optimizers]
