"""The attacks that a purifier learns to undo, made afresh in every step."""

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor

from .enhance import chance, uniform
from .model import Model
from .settings import Probability, Settings


class Purify(Settings):
    steps: PositiveInt = 1
    smooth: Probability = 0.6  # coarser gradients stand in for attacks built to transfer
    clean: Probability = 0.15  # images left as they are, so that it learns to leave them

    def attack(self, model: Model, clean: Tensor, eps: Tensor) -> Tensor:
        """Sign steps from a random start, which drive the model's last features away from the clean ones."""
        eps = eps.view(-1, 1, 1, 1) / 255 * ~chance(clean, self.clean)
        with torch.no_grad():
            reference = model(clean).features
        change = eps * uniform(clean, 0.1, 0.5) * torch.randn_like(clean).sign()
        for _ in range(self.steps):
            change.requires_grad_()
            (gradient,) = torch.autograd.grad((model(clean + change).features - reference).abs().sum(), change)
            for window in (3, 5, 7):
                blurred = F.avg_pool2d(gradient.contiguous(), window, 1, window // 2)
                gradient = torch.where(chance(clean, self.smooth ** (window // 2)), blurred, gradient)
            change = (change.detach() + 1.25 * eps / self.steps * gradient.sign()).clamp(-eps, eps)
        return (clean + change).clamp(0, 1)
