"""The robust-enhance module: random changes between the generator and the models that it trains against."""

import math
from collections.abc import Callable
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from feint.training.engine.settings import Probability, Settings


def uniform(images: Tensor, low: float, high: float) -> Tensor:
    """One draw for each image, shaped to broadcast over it."""
    return images.new_empty(len(images), 1, 1, 1).uniform_(low, high)


def chance(images: Tensor, probability: float) -> Tensor:
    return uniform(images, 0, 1) < probability


class Detail(Settings):
    """Hides the coarse part of the change, so that a tint earns nothing."""

    window: Annotated[int, Field(ge=2, le=128)] = 16  # pixels along a block

    def __call__(self, clean: Tensor, adversarial: Tensor) -> tuple[Tensor, Tensor]:
        coarse = F.avg_pool2d(adversarial - clean, self.window, ceil_mode=True)
        return clean, adversarial - F.interpolate(coarse, clean.shape[2:], mode="bilinear")


class Warp(Settings):
    min_zoom: PositiveFloat = 0.8  # the smallest enlargement
    max_zoom: PositiveFloat = 1.35  # the largest
    rotation: NonNegativeFloat = 0.15  # the largest turn, in radians
    shift: NonNegativeFloat = 0.05  # the largest move, as a part of the side
    stretch: NonNegativeFloat = 0.0  # the largest log of the aspect ratio
    roll: Probability = 0.0  # the chance, on each axis, of cutting the image and swapping the parts

    def grid(self, images: Tensor) -> Tensor:
        """Where each output pixel comes from, for `grid_sample`."""
        side = images.shape[-1]
        axis = torch.linspace(1 / side - 1, 1 - 1 / side, side, device=images.device)
        x, y = axis.view(1, 1, side, 1), axis.view(1, side, 1, 1)
        if self.roll:
            x, y = ((v + 1 + uniform(images, 0, 2) * chance(images, self.roll)) % 2 - 1 for v in (x, y))
        aspect = uniform(images, -self.stretch / 2, self.stretch / 2).exp()
        x, y = x * aspect, y / aspect
        zoom = uniform(images, *sorted((math.log(self.min_zoom), math.log(self.max_zoom)))).exp()
        angle = uniform(images, -self.rotation, self.rotation)
        cos, sin = angle.cos() / zoom, angle.sin() / zoom
        dx, dy = (2 * uniform(images, -self.shift, self.shift) for _ in "xy")
        return torch.cat([cos * x + dx - sin * y, sin * x + dy + cos * y], dim=3)

    def __call__(self, clean: Tensor, adversarial: Tensor) -> tuple[Tensor, Tensor]:
        grid = self.grid(clean)  # shared, so that the two feature maps line up
        return sample(clean, grid), sample(adversarial, grid)


def sample(images: Tensor, grid: Tensor, mode: str = "bilinear") -> Tensor:
    return F.grid_sample(images, grid, mode, padding_mode="reflection", align_corners=False)


class Blur(Settings):
    probability: Probability = 0.4  # for each image

    def __call__(self, clean: Tensor, adversarial: Tensor) -> tuple[Tensor, Tensor]:
        blurred = F.avg_pool2d(adversarial.contiguous(), 3, 1, 1, count_include_pad=False)
        return clean, torch.where(chance(clean, self.probability), blurred, adversarial)


class Noise(Settings):
    beta: NonNegativeFloat = 6.0  # each image's σ is drawn from 0 to this many levels

    # The paper's random noise: Gaussian, with each image's σ drawn from 0 to β levels.
    def __call__(self, clean: Tensor, adversarial: Tensor) -> tuple[Tensor, Tensor]:
        sigma = uniform(clean, 0, self.beta / 255)
        return clean, (adversarial + sigma * torch.randn_like(adversarial)).clamp(0, 1)


class Filter(Settings):
    """The paper's filter modes: some images go through a small purifier in place of the noise."""

    run: str  # a folder from feint train filter
    probability: Probability = 0.5  # that an image gets it in place of the noise
    train: bool = False  # go on training it, as the generator's opponent
    pace: PositiveFloat = 0.1  # its learning rate, as a part of the generator's


class Enhance(Settings):
    detail: Detail | None = None  # takes out the change's block means, so that a tint earns nothing
    warp: Warp | None = None  # a random view, the same of the clean image
    blur: Blur | None = None  # a 3×3 mean
    noise: Noise | None = None  # Gaussian
    filter: Filter | None = None  # a small purifier

    def __call__(self, clean: Tensor, adversarial: Tensor, purify: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        for step in (self.detail, self.warp, self.blur):
            if step:
                clean, adversarial = step(clean, adversarial)
        changed = self.noise(clean, adversarial)[1] if self.noise else adversarial
        if self.filter:
            changed = torch.where(chance(clean, self.filter.probability), purify(adversarial), changed)
        return clean, changed
