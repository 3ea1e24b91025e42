"""FGSM and its descendants. They move away from the true label or the clean answer, or towards a target."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from feint.attacks.base import Example
from feint.core.cuda_graph import CudaGraph
from feint.core.errors import FeintError, ImageError
from feint.core.seeding import rng_for
from feint.models.catalog import SOURCES

from .model_attack import ModelAttack, log_odds, no_gradient
from .sign_ascent import sign_ascent

GREY = 0.5  # what the published views are padded with: 0, in images that run from −1 to 1


class GradientAttack(ModelAttack):
    """Sign steps up the cross-entropy of the models' mean logits, through each one's own preprocessing."""

    steps = 10
    reach = 1.0  # all steps together, in units of eps
    momentum = 0.0
    random_start = False
    copies = 1  # views in each step
    transform: Callable[[Tensor, np.random.Generator, int], Tensor] | None = None  # makes them, at a model's size

    def __init__(
        self,
        models: Any = SOURCES,
        defenses: Any = "none",
        steps: int | None = None,
        copies: int | None = None,
        seed: int = 0,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        if steps is not None and (steps < 1 or self.steps == 1):
            raise FeintError(f"{self.name} takes one step; use pgd" if self.steps == 1 else "steps must be at least 1")
        if copies is not None and (copies < 1 or self.copies == 1):
            raise FeintError("--copies is for bsr" if self.copies == 1 else "copies must be at least 1")
        super().__init__(models, defenses, seed, device, precision)
        if copies is not None and copies != self.copies:
            self.copies = self.identity["copies"] = copies
        self.steps = self.identity["steps"] = steps or self.steps
        self.view_gradients: Callable[..., tuple[Tensor, ...]] = self._view_gradients
        if self.device == "cpu":  # a batch shares the cost of laying out the weights
            self.batch_size = self.models[0].info.batch_size
        elif self.batch_size == 1 and not self.identity["own_sources"]:
            self.view_gradients = CudaGraph(self._view_gradients, torch.cuda.graph_pool_handle())

    def ascend(self, clean: Tensor, examples: Sequence[Example], eps: int) -> Tensor:
        rngs, reach, aimed = (
            [rng_for(self.seed, each.pixels) for each in examples],
            eps / 255,
            examples[0].target is not None,
        )
        classes = torch.tensor([each.target if aimed else each.label for each in examples], device=self.place)
        start = None
        if self.random_start:
            start = clean + torch.from_numpy(
                np.stack([rng.uniform(-reach, reach, clean.shape[1:]) for rng in rngs])
            ).to(clean)
        moved = torch.zeros(len(clean), dtype=torch.bool, device=self.place)
        gradient = partial(self._gradient, classes=classes, rngs=rngs, moved=moved)
        lengths = [reach * self.reach / self.steps * (-1 if aimed else 1)] * self.steps
        found = sign_ascent(gradient, clean, reach, lengths, start=start, momentum=self.momentum)
        if not moved.all():
            raise no_gradient(self.identity["sources"])
        return found

    def _gradient(self, images: Tensor, classes: Tensor, rngs: Sequence[np.random.Generator], moved: Tensor) -> Tensor:
        images = images.detach().requires_grad_()
        defended = self.twin(images, rngs)
        views = [torch.cat([model.fit(batch) for batch in defended]) for model in self.models]
        if transform := self.transform:
            # The same draws for every model, so that the logits that are averaged are of the same view.
            seeds = [rng.integers(2**63) for rng in rngs for _ in range(self.twin.draws)]
            views = [
                torch.cat(
                    [
                        transform(v[None], np.random.default_rng(s), self.copies)
                        for v, s in zip(each, seeds, strict=True)
                    ]
                )
                for each in views
            ]
        at_once = len(views[0]) if self.device == "cuda" else self.batch_size
        inputs = [classes.repeat_interleave(self.twin.draws * self.copies), *views]
        parts = [self.view_gradients(*part) for part in zip(*(each.split(at_once) for each in inputs), strict=True)]
        (gradient,) = torch.autograd.grad(views, images, [torch.cat(each) for each in zip(*parts, strict=True)])
        sizes = gradient.abs().sum((1, 2, 3))
        if not sizes.isfinite().all():
            raise ImageError(f"the gradient of {', '.join(self.identity['sources'])} is not a number")
        moved |= sizes > 0
        return gradient

    def _view_gradients(self, classes: Tensor, *views: Tensor) -> tuple[Tensor, ...]:
        inputs = [view.detach().requires_grad_() for view in views]
        logits = torch.stack([model.classify(each) for model, each in zip(self.models, inputs, strict=True)]).mean(0)
        odds = log_odds(self.twin.without_ignored(logits), classes)
        return torch.autograd.grad(odds, inputs, odds.detach().sigmoid().clamp(min=1e-9))  # the cross-entropy's


class FGSM(GradientAttack):
    """Goodfellow et al., 2015, arXiv 1412.6572."""

    name, steps = "fgsm", 1


class PGD(GradientAttack):
    """Madry et al., 2018, arXiv 1706.06083."""

    name, reach, random_start = "pgd", 2.5, True


class MIFGSM(GradientAttack):
    """Dong et al., 2018, arXiv 1710.06081."""

    name, momentum = "mi-fgsm", 1.0
