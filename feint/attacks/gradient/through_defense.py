"""Gradients through a defence. Forwards it is the real one; backwards, a differentiable twin of each step."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from pkgutil import resolve_name

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from feint.data.images import SIDE, Pixels
from feint.defenses.base import Defense, Step
from feint.defenses.transforms import blur_weights, random_pad
from feint.models.tensors import resample, to_tensor

Twin = Callable[[Tensor, np.random.Generator], Tensor]

DRAWS = 4  # of a random defence, for each gradient


class DefenseTwin:
    def __init__(self, defense: Defense) -> None:
        self.defense = defense
        self.steps = [(step, resolve_name(step.twin)(step) if step.twin else None) for step in defense.chain]
        self.draws = 0  # of the defence for each gradient, known once it has seen an image

    def __call__(self, images: Tensor, rngs: Sequence[np.random.Generator]) -> list[Tensor]:
        """`draws` views of each image in turn, in batches of one size."""
        images = images.expand(-1, 3, -1, -1)
        if not self.draws:
            first, *others = (self.defense.views(_pixels(images), "", seed)[0] for seed in range(6))
            self.draws = 1 if all(np.array_equal(first, other) for other in others) else DRAWS
        if not any(step.function for step, _ in self.steps):
            return [images]
        views = [
            self._view(image[None], rng) for image, rng in zip(images, rngs, strict=True) for _ in range(self.draws)
        ]
        return [torch.cat(views)] if len({view.shape for view in views}) == 1 else views

    def _view(self, image: Tensor, rng: np.random.Generator) -> Tensor:
        for step, twin in self.steps:
            if step.function:
                smooth = twin(image, deepcopy(rng)) if twin else image  # with the draws that the real step gets
                real = to_tensor([step.function(_pixels(image), rng)], image.device)
                if smooth.shape != real.shape:
                    smooth = F.interpolate(smooth, real.shape[2:], mode="bilinear")
                image = real + (smooth - smooth.detach())
        return image

    def without_ignored(self, logits: Tensor) -> Tensor:
        """`runner-up` never answers its class."""
        if not isinstance(self.defense.ignored, int):
            return logits
        return logits.scatter(1, logits.new_full((len(logits), 1), self.defense.ignored).long(), -1e4)


def _pixels(images: Tensor) -> Pixels:
    """The first of the batch."""
    return (255 * images.detach()[0]).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()


def _windows(image: Tensor, window: int) -> Tensor:
    padded = F.pad(image, (window // 2, (window - 1) // 2) * 2, mode="replicate")
    return padded.unfold(2, window, 1).unfold(3, window, 1).flatten(4)


def blur(step: Step) -> Twin:
    weights = torch.from_numpy(blur_weights(step.parameter))
    return lambda image, _: _windows(image, len(weights)) @ weights.outer(weights).flatten().to(image)


def median(step: Step) -> Twin:
    window = int(step.parameter)
    return lambda image, _: _windows(image, window).kthvalue(window**2 // 2 + 1).values


def resize_down_and_up(step: Step) -> Twin:
    def twin(image: Tensor, rng: np.random.Generator) -> Tensor:
        image = resample(image, SIDE)
        for side in (399, int(step.parameter), SIDE):
            image = F.interpolate(image, (side, side), mode="bilinear")
        return image

    return twin


def pad_randomly(step: Step) -> Twin:
    """It only moves pixels, so running it on an image of their numbers shows where each one goes."""
    numbers = np.arange(SIDE * SIDE, dtype="<u4").view(np.uint8).reshape(SIDE, SIDE, 4)[..., :3].copy()

    def twin(image: Tensor, rng: np.random.Generator) -> Tensor:
        origins = torch.from_numpy(random_pad(numbers, rng, 1) @ np.array([1, 1 << 8, 1 << 16])).to(image.device)
        return F.pad(resample(image, SIDE).flatten(2), (0, 1))[:, :, origins.clamp(max=SIDE * SIDE)]

    return twin
