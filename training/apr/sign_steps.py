"""I-FGSM, on any objective."""

from collections.abc import Callable

import torch
from torch import Tensor


@torch.enable_grad()
def climb(objective: Callable[[Tensor], Tensor], clean: Tensor, eps: float, step: float, steps: int) -> Tensor:
    """`objective` gives one value for each image, and each image climbs its own."""
    low, high = (clean - eps).clamp(min=0), (clean + eps).clamp(max=1)
    images = clean
    for _ in range(steps):
        images = images.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(objective(images).sum(), images)
        images = images.detach().add(gradient.sign(), alpha=step).clamp_(low, high)
    return images
