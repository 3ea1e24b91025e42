"""Changes to a model's backward pass. Its answers stay the same, and its gradients transfer better."""

from typing import Any

import torch
from torch import Tensor, nn

from .torch_model import TorchModel

STEEPNESS, SKIP_SHARE = 3.0, 0.6


class _SmoothSlope(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, steepness: float) -> Tensor:
        some = inputs[:, :, ::3, ::3] if inputs.ndim == 4 else inputs  # enough to tell each image's spread
        spread = some.float().square().mean([*range(1, inputs.ndim)], keepdim=True).clamp(min=1e-12).sqrt()
        context.save_for_backward((inputs * (steepness / spread).to(inputs.dtype)).sigmoid_())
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
    """A ReLU's slope becomes a sigmoid of its input over that input's spread, which is far less noisy."""
    for name, module in list(network.named_modules(remove_duplicate=False)):
        if isinstance(module, nn.ReLU):
            network.set_submodule(name, SoftReLU(steepness))


def skip_attention(network: nn.Module) -> None:
    """No gradient flows through where an unfused timm transformer looks (Wei et al., 2022, arXiv 2109.04176)."""
    for name, module in network.named_modules():
        if name.endswith("attn_drop"):
            module.register_forward_hook(lambda _, __, weights: weights.detach())


def favour_skips(network: nn.Module, share: float) -> None:
    """Only this share of the gradient enters each residual branch (Wu et al., 2020, arXiv 2002.05990).

    timm and transformers end such a branch in a module named `drop_path`.
    """
    for name, module in network.named_modules():
        if name.rpartition(".")[2].startswith("drop_path"):
            module.register_forward_hook(lambda _, __, branch: branch.detach().lerp(branch, share))


def soften(model: TorchModel) -> None:
    """All three changes. A user's module is left as it is."""
    if not model.own:
        model.unfuse_attention()
        soften_relus(model, STEEPNESS)
        skip_attention(model)
        favour_skips(model, SKIP_SHARE)
