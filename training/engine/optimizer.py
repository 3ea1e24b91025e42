"""Turning gradients into new weights."""

import math
from typing import Any

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from feint.training.generator.network import Network

from .settings import Settings

FAST = ("pattern", "eps_bias")  # few gradients reach each of their values, so they take longer steps


class OptimizerSettings(Settings):
    learning_rate: PositiveFloat = 2e-3  # the peak, from which it falls along a cosine
    weight_decay: NonNegativeFloat = 0.02  # decoupled, as in AdamW
    warmup: NonNegativeInt = 50  # steps until the peak

    def rate(self, step: int, steps: int) -> float:
        """Linear warm-up, then cosine decay."""
        warm = min(1.0, (step + 1) / (self.warmup + 1))
        return self.learning_rate * warm * (1 + math.cos(math.pi * step / steps)) / 2


class Optimizer:
    """Several torch optimisers as one. Each group's rate is the step's, times its `boost`."""

    parts: dict[str, torch.optim.Optimizer]

    def __init__(self, network: nn.Module) -> None:
        self.parameters = list(network.parameters())
        self.gradients = [torch.zeros_like(parameter) for parameter in self.parameters]
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient  # CUDA graphs and Muon's views need it to stay in place

    def step(self, rate: float) -> None:
        for part in self.parts.values():
            for group in part.param_groups:
                group["lr"] = rate * group.get("boost", 1)
            part.step()
        torch._foreach_zero_(self.gradients)

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{name}.{index}.{key}": tensor
            for name, part in self.parts.items()
            for index, state in part.state_dict()["state"].items()
            for key, tensor in state.items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        for name, part in self.parts.items():
            for index, parameter in enumerate(p for group in part.param_groups for p in group["params"]):
                prefix = f"{name}.{index}."
                for key in (key for key in tensors if key.startswith(prefix)):
                    # Fused Adam reads its moments in the parameter's memory order.
                    like = parameter if tensors[key].ndim else parameter.new_empty(())
                    part.state[parameter][key.removeprefix(prefix)] = torch.empty_like(like).copy_(tensors[key])


class Adam(Optimizer):
    def __init__(self, network: nn.Module) -> None:
        super().__init__(network)
        self.parts = {"adam": torch.optim.Adam(self.parameters, fused=True)}


class MuonAndAdam(Optimizer):
    """Muon for the body's kernels and AdamW for the rest, on clipped gradients."""

    def __init__(self, network: Network, settings: OptimizerSettings) -> None:
        super().__init__(network)
        fast, plain, matrices = [], [], []
        for (name, parameter), gradient in zip(network.named_parameters(), self.gradients, strict=True):
            if name in FAST:
                fast.append(parameter)
            elif name.startswith(("body", "mix")) and parameter.ndim == 4:
                matrices.append(_as_matrix(parameter))
                matrices[-1].grad = _as_matrix(gradient)
            else:
                plain.append(parameter)
        groups: list[dict[str, Any]] = [{"params": plain}, {"params": fast, "boost": 10}]
        decay = settings.weight_decay
        self.parts = {
            "adam": torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=decay, fused=True),
            "muon": torch.optim.Muon(matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw"),
        }

    def step(self, rate: float) -> None:
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        super().step(rate)


class Opponent(MuonAndAdam):
    """Climbs the loss that the generator descends, at `pace` times its rate."""

    def __init__(self, network: Network, settings: OptimizerSettings, pace: float) -> None:
        super().__init__(network, settings)
        self.pace = pace

    def step(self, rate: float) -> None:
        torch._foreach_neg_(self.gradients)
        super().step(rate * self.pace)


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view of a channels-last kernel, since Muon takes only matrices."""
    return kernel.detach().permute(0, 2, 3, 1).view(len(kernel), -1)
