"""The Muon optimizer (Jordan et al. 2024), for weight matrices.

`torch.optim.Muon` orthogonalizes in bfloat16, which is very slow on a CPU without it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
BLOCK_ROWS = 64  # blocks of a matrix are orthogonalized separately, which costs less
NEWTON_SCHULZ_STEPS = 4
NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.775, 2.0315


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update is orthogonalized, and scaled to the size of AdamW's."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float):
        super().__init__(parameters, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if not (state := self.state[parameter]):
                    state["momentum"] = torch.zeros_like(parameter)
                momentum = state["momentum"].lerp_(parameter.grad, 1 - MOMENTUM)
                row_count, column_count = parameter.shape
                block_rows = row_count if row_count % BLOCK_ROWS else BLOCK_ROWS
                blocks = parameter.grad.lerp(momentum, MOMENTUM).view(-1, block_rows, column_count)
                update = _orthogonalize_matrices(blocks).reshape(parameter.shape)
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.add_(update, alpha=-group["lr"] * 0.2 * max(blocks.shape[1:]) ** 0.5)


def _orthogonalize_matrices(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize_matrices(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices
