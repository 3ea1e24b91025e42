"""The one gradient loop, which every iterative method but APGD runs."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

Gradient = Callable[[Tensor], Tensor]  # of a batch of images


def unit_size(values: Tensor) -> Tensor:
    """Each image's values over their mean size."""
    return values / values.abs().mean((1, 2, 3), keepdim=True).clamp(min=1e-30)


def gradient_of(objective: Callable[[Tensor], Tensor]) -> Gradient:
    """Of an objective that gives one value for each image."""

    @torch.enable_grad()
    def gradient(images: Tensor) -> Tensor:
        images = images.detach().requires_grad_()
        return torch.autograd.grad(objective(images).sum(), images)[0]

    return gradient


def sign_ascent(
    gradient: Gradient,
    clean: Tensor,
    eps: float | Tensor,
    lengths: Iterable[float | Tensor],
    *,
    start: Tensor | None = None,
    momentum: float = 0.0,
    direction: Callable[[Tensor], Tensor] = torch.sign,
) -> Tensor:
    """Take a step of each length uphill, staying within `eps` of `clean`. All are in units of the whole range."""
    low, high = (clean - eps).clamp(min=0), (clean + eps).clamp(max=1)
    images, velocity = clean if start is None else start.clamp(low, high), torch.zeros_like(clean)
    for length in lengths:
        velocity = momentum * velocity + unit_size(gradient(images)) if momentum else gradient(images)
        images = (images + length * direction(velocity)).clamp_(low, high)
    return images
