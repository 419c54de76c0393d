"""Data-parallel training, in which every process holds a replica and gradients are summed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from factloom.execution.distributed import DistributedContext

LossFunction = Callable[[], Tensor]


def broadcast_weights(network: nn.Module, distributed: DistributedContext) -> None:
    """Copy the weights of rank 0 to all processes, since machines may round differently."""
    if distributed.world_size > 1:
        weights = {name: tensor.cpu() for name, tensor in network.state_dict().items()}
        network.load_state_dict(distributed.broadcast(weights))


class Replica:
    """DDP reduces the dense gradients. NCCL cannot reduce sparse ones, so the host does that."""

    def __init__(self, network: nn.Module, distributed: DistributedContext):
        self._distributed = distributed
        if distributed.world_size > 1:
            tables = {
                module.weight for module in network.modules() if getattr(module, "sparse", False)
            }
            trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
            self._sparse_tables = [parameter for parameter in trainable if parameter in tables]
            wrapper = _LossModule([parameter for parameter in trainable if parameter not in tables])
            self._ddp = DistributedDataParallel(wrapper, process_group=distributed.gradient_group)

    def compute_gradients(self, compute_local_loss: LossFunction, weight: float) -> Tensor:
        """Backpropagate the sum over all processes of `weight` × the local loss, and return it."""
        distributed = self._distributed
        if distributed.world_size == 1:
            (loss := compute_local_loss()).backward()
            return loss.detach()
        with _use_rank_seed(distributed.rank):
            loss = weight * self._ddp(compute_local_loss)
        (distributed.world_size * loss).backward()  # DDP divides by the world size
        for table in self._sparse_tables:
            if table.grad is None:
                gradient = _create_empty_gradient(table)
            else:
                gradient = table.grad.coalesce().cpu()
            total = distributed.all_reduce(gradient / distributed.world_size).coalesce()
            table.grad = total.to(table.device) if len(total.values()) else None
        return distributed.all_reduce(loss.detach())


class _LossModule(nn.Module):
    """Exposes `parameters`, and a loss that depends on them, to DDP."""

    def __init__(self, parameters: list[nn.Parameter]):
        super().__init__()
        self.weights = nn.ParameterList(parameters)

    def forward(self, compute_loss: LossFunction) -> Tensor:
        """DDP waits for every parameter's gradient, so an unused parameter gets a zero gradient."""
        return compute_loss() + 0 * torch.stack([weight.sum() for weight in self.weights]).sum()


def _create_empty_gradient(table: Tensor) -> Tensor:
    return torch.zeros(0, table.shape[1]).to_sparse(1).sparse_resize_(table.shape, 1, 1)


@contextmanager
def _use_rank_seed(rank: int) -> Iterator[None]:
    """Give each process different dropout masks inside the block. Between steps all have the same
    random state, so that the checkpoint of rank 0 is valid for all."""
    seed = int(torch.randint(2**31, ()))
    torch.manual_seed(seed + 1 + rank)
    yield
    torch.manual_seed(seed)
