"""ReLUs with a smooth slope. A model's answers stay the same, and its gradients become far less noisy."""

from typing import Any

import torch
from torch import Tensor, nn


class _SmoothSlope(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, steepness: float) -> Tensor:
        scale = steepness * inputs[:2].float().square().mean().clamp(min=1e-12).rsqrt()  # two images tell the size
        context.save_for_backward((inputs * scale).sigmoid_())
        return inputs.relu()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * context.saved_tensors[0], None


class SoftReLU(nn.Module):
    def __init__(self, steepness: float) -> None:
        super().__init__()
        self.steepness = steepness

    def forward(self, inputs: Tensor) -> Tensor:
        return _SmoothSlope.apply(inputs, self.steepness) if inputs.requires_grad else inputs.relu()


def soften_relus(network: nn.Module, steepness: float) -> None:
    for name, module in list(network.named_modules(remove_duplicate=False)):
        if isinstance(module, nn.ReLU):
            network.set_submodule(name, SoftReLU(steepness))
