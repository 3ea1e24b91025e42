"""The gradient attacks that generators are compared with. They flee the clean prediction, or seek a target."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ..defenses.classifier import check_same_classes
from ..submission.attack import Attack
from ..submission.budget import enforce
from ..submission.errors import FeintError
from ..submission.images import SIDE, Pixels
from ..submission.seeding import rng_for
from .classifier import to_tensor
from .cuda_graph import Replayed
from .input_transforms import shrink_and_pad, shuffle_and_rotate, unchanged
from .model import Model


@dataclass(frozen=True)
class Method:
    steps: int = 10
    reach: float = 1.0  # all steps together, in units of eps
    momentum: float = 0.0
    random_start: bool = False
    transform: Callable[[Tensor, np.random.Generator, int], Tensor] = unchanged
    copies: int = 1


METHODS = {
    "fgsm": Method(steps=1),
    "pgd": Method(reach=2.5, random_start=True),
    "mi-fgsm": Method(momentum=1.0),
    "di-fgsm": Method(momentum=1.0, transform=shrink_and_pad),
    "bsr": Method(momentum=1.0, transform=shuffle_and_rotate, copies=20),
}
COPIES_AT_ONCE_ON_A_CPU = 4


class GradientAttack(Attack):
    """Sign steps up the cross-entropy of the models' mean logits."""

    threaded = False  # one image takes every core, and OpenMP is a third slower off the main thread

    def __init__(self, name: str, models: Sequence[Model], steps: int | None = None, seed: int = 0) -> None:
        if steps is not None and (steps < 1 or name == "fgsm"):
            raise FeintError("fgsm takes one step; use pgd" if name == "fgsm" else "steps must be at least 1")
        abouts = [model.about() for model in models]
        check_same_classes(abouts)
        self.classes, self.targets = abouts[0], range(abouts[0].classes)
        self.method = replace(METHODS[name], steps=steps or METHODS[name].steps)
        self.models, self.seed, self.place = models, seed, models[0].mean.device
        self.device = self.place.type
        self.identity = {
            "attack": name,
            "sources": [model.name for model in models],
            "own_sources": any(model.own for model in models),
            "weights": [model.weights_digest for model in models],
            "preprocessing": [str(model.declared.preprocessing()) for model in models],
            "precision": [str(model.dtype) for model in models],
            "steps": self.method.steps,
            "seed": seed,
        }
        self.busy = threading.Lock()
        self.gradient_at_299: Callable[..., Tensor] = self._gradient
        if self.device == "cuda" and not self.identity["own_sources"]:
            self.gradient_at_299 = Replayed(self._gradient, torch.cuda.graph_pool_handle())

    def __call__(self, pixels: Pixels, eps: int) -> Pixels:
        return self.towards(pixels, eps, None)

    def towards(self, pixels: Pixels, eps: int, target: int | None) -> Pixels:
        rng = rng_for(self.seed, pixels.tobytes())
        with self.busy, torch.inference_mode(False), torch.enable_grad():
            return enforce(pixels, self._climb(pixels, eps / 255, target, rng), eps)

    def _climb(self, pixels: Pixels, eps: float, target: int | None, rng: np.random.Generator) -> NDArray[np.float32]:
        method, clean = self.method, to_tensor([pixels], self.place)
        low, high = (clean - eps).clamp(min=0), (clean + eps).clamp(max=1)
        label = self._logits(clean).argmax(1) if target is None else torch.tensor([target], device=self.place)
        stride = eps * method.reach / method.steps * (1 if target is None else -1)
        image, velocity = clean, torch.zeros_like(clean)
        if method.random_start:
            image = (clean + torch.from_numpy(rng.uniform(-eps, eps, clean.shape)).to(clean)).clamp(low, high)
        for _ in range(method.steps):
            image = image.detach().requires_grad_()
            views = method.transform(image, rng, method.copies)
            find = self.gradient_at_299 if views.shape[2:] == (SIDE, SIDE) else self._gradient
            parts = views.detach().split(len(views) if self.device == "cuda" else COPIES_AT_ONCE_ON_A_CPU)
            (gradient,) = torch.autograd.grad(views, image, torch.cat([find(part, label) for part in parts]))
            velocity = method.momentum * velocity + gradient / gradient.abs().mean().clamp(min=1e-30)
            image = (image.detach() + stride * velocity.sign()).clamp(low, high)
        if not velocity.isfinite().all():
            raise FeintError(f"the gradient of {', '.join(model.name for model in self.models)} is not a number")
        return (255 * image[0]).permute(1, 2, 0).cpu().numpy()

    def _logits(self, images: Tensor) -> Tensor:
        return torch.stack([model(images).logits for model in self.models]).mean(0)

    def _gradient(self, views: Tensor, label: Tensor) -> Tensor:
        views = views.detach().requires_grad_()
        # In float32 a very sure model's loss rounds to zero, which would pass for robustness.
        loss = F.cross_entropy(self._logits(views).double(), label.expand(len(views)), reduction="sum")
        if not loss.requires_grad:
            raise FeintError("the models give no gradient; do they detach their input, or run under no_grad?")
        return torch.autograd.grad(loss, views)[0]
