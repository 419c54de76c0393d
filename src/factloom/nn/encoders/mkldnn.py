"""Linear layers that cache their weights in the layout of oneDNN's bfloat16 kernel.

PyTorch would convert them in every call, which takes a third of the time for one sentence.
"""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

# Each layer's parameter versions, packed weight and bias.
_cache: WeakKeyDictionary[nn.Module, tuple[object, Tensor, Tensor | None]] = WeakKeyDictionary()


def pack_linear_layers(module: nn.Module) -> None:
    """Replace each `nn.Linear` below `module` by a `_PackedLinear` with the same parameters."""
    for name, child in module.named_children():
        if type(child) is nn.Linear:
            packed = _PackedLinear(child.in_features, child.out_features, device="meta")
            packed.weight, packed.bias = child.weight, child.bias
            module.add_module(name, packed)
        else:
            pack_linear_layers(child)


class _PackedLinear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        requires_grad = inputs.requires_grad or self.weight.requires_grad
        uses_bfloat16 = inputs.is_cpu and torch.is_autocast_enabled("cpu")
        if (requires_grad and torch.is_grad_enabled()) or not uses_bfloat16:
            _cache.pop(self, None)
            return super().forward(inputs)
        versions = [
            (parameter.data_ptr(), parameter.is_inference() or parameter._version)
            for parameter in self.parameters()
        ]
        if self not in _cache or _cache[self][0] != versions:
            weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().bfloat16(), 2048)
            bias = None if self.bias is None else self.bias.detach().bfloat16()
            _cache[self] = versions, weight, bias
        weight_and_bias = _cache[self][1:]
        return torch.ops.mkldnn._linear_pointwise(
            inputs.bfloat16(), *weight_and_bias, "none", [], ""
        )
