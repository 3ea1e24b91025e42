"""Auto-PGD (Croce and Hein, 2020, arXiv 2003.01690), on whole levels, and stopping for each image that succeeds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from feint.attacks.base import Example
from feint.core.errors import FeintError
from feint.core.seeding import rng_for
from feint.models.catalog import SOURCES
from feint.models.torch_model import TorchModel

from .model_attack import ModelAttack, log_odds
from .through_defense import DefenseTwin

Loss = Callable[[Tensor, Tensor], Tensor]  # of logits, and each image's row in the batch
Check = Callable[[Tensor, Tensor, Tensor], Tensor]  # whether these images, with these logits and rows, have succeeded

STEPS = 100
RIVALS = 9  # the best wrong classes, each of which the targeted attack aims at in turn
INERTIA, RISING = 0.25, 0.75  # the paper's 1 − α and ρ
CONFIDENCE = 2.0  # logits by which a saved image is wrong, so that it stays so in another precision


def cross_entropy(labels: Tensor) -> Loss:
    """As log-odds, which rise and fall with it."""
    return lambda logits, rows: log_odds(logits, labels[rows])


def targeted_dlr(labels: Tensor, targets: Tensor) -> Loss:
    """Equation 7. Its denominator needs four classes; with fewer it is the plain difference."""

    def loss(logits: Tensor, rows: Tensor) -> Tensor:
        gap = (logits.gather(1, targets[rows, None]) - logits.gather(1, labels[rows, None]))[:, 0]
        if logits.shape[1] < 4:
            return gap
        top = logits.topk(4).values
        return gap / (top[:, 0] - (top[:, 2] + top[:, 3]) / 2 + 1e-12)

    return loss


def checkpoints(steps: int) -> dict[int, int]:
    """The steps after which the step length may be halved, each with the number of steps since the one before."""
    found, done, period = {}, 0, max(1, math.ceil(0.22 * steps))
    while (done := done + period) < steps:
        found[done], period = period, max(period - round(0.03 * steps), round(0.06 * steps), 1)
    return found


@dataclass
class _State:
    """Of the images that have not succeeded yet. Each tensor has a row for each."""

    rows: Tensor
    low: Tensor
    high: Tensor
    images: Tensor
    previous: Tensor
    gradient: Tensor
    best: Tensor
    best_gradient: Tensor
    length: Tensor
    loss: Tensor
    best_loss: Tensor
    checked_loss: Tensor  # the best at the last checkpoint, or −∞ if the length was halved there
    rises: Tensor

    @classmethod
    def starting_at(cls, images: Tensor, low: Tensor, high: Tensor, length: float) -> Self:
        zero = images.new_zeros(len(images), 1, 1, 1)
        like_images = dict.fromkeys(("images", "previous", "gradient", "best", "best_gradient"), images)
        losses = dict.fromkeys(("loss", "best_loss", "checked_loss"), zero - torch.inf)
        rows = torch.arange(len(images), device=images.device)
        return cls(rows, low, high, length=zero + length, rises=zero, **like_images, **losses)

    def keep(self, mask: Tensor) -> Self:
        return type(self)(*(getattr(self, field.name)[mask] for field in fields(self)))

    def observe(self, loss: Tensor, gradient: Tensor) -> None:
        better = (loss := loss.view(-1, 1, 1, 1)) > self.best_loss
        self.best, self.best_gradient = self.images.where(better, self.best), gradient.where(better, self.best_gradient)
        self.rises, self.best_loss = self.rises + (loss > self.loss), loss.where(better, self.best_loss)
        self.loss, self.gradient = loss, gradient

    def halve_if_stuck(self, period: int) -> None:
        stuck = (self.rises < RISING * period) | (self.best_loss <= self.checked_loss)
        self.images, self.gradient = self.best.where(stuck, self.images), self.best_gradient.where(stuck, self.gradient)
        self.length, self.rises = self.length / (1 + stuck), torch.zeros_like(self.rises)
        self.checked_loss = self.best_loss.masked_fill(stuck, -torch.inf)

    def step(self, inertia: float) -> None:
        aim = (self.images + self.length * self.gradient.sign()).clamp(self.low, self.high)
        moved = aim.lerp(2 * self.images - self.previous, inertia)
        self.previous, self.images = self.images, moved.clamp(self.low, self.high)


@dataclass
class AutoPGD:
    """A search for one batch. `clean` is in [0, 1], and `rngs` give each image's random numbers."""

    models: Sequence[TorchModel]
    twin: DefenseTwin
    clean: Tensor
    rngs: Sequence[np.random.Generator]
    steps: int = STEPS

    def logits(self, images: Tensor, rows: Tensor) -> Tensor:
        """Images × draws × classes."""
        views = self.twin(images, [self.rngs[row] for row in rows.tolist()])
        each = [model.classify(torch.cat([model.fit(batch) for batch in views])) for model in self.models]
        return self.twin.without_ignored(torch.stack(each).mean(0)).unflatten(0, (len(images), -1))

    @torch.no_grad()
    def rivals(self, labels: Tensor, rows: Tensor) -> Tensor:
        """The best wrong classes: a row for each rank, with a column for every image of the batch."""
        logits = self.logits(self.clean[rows], rows).mean(1).scatter(1, labels[rows, None], -torch.inf)
        ranks = labels.new_zeros(min(RIVALS, logits.shape[1] - 1), len(labels))
        ranks[:, rows] = logits.topk(len(ranks)).indices.T
        return ranks

    def run(
        self, loss: Loss, check: Check, rows: Tensor, eps: int, start: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """For these rows: the image that succeeded or else had the highest loss, and whether it succeeded."""
        clean, reach = self.clean[rows], eps / 255
        if start is None:
            draws = [self.rngs[row].uniform(-reach, reach, clean.shape[1:]) for row in rows.tolist()]
            start = clean + torch.from_numpy(np.stack(draws)).to(clean)
        low, high = (clean - reach).clamp(min=0), (clean + reach).clamp(max=1)
        images = start.clamp(low, high)
        state = _State.starting_at(images, low, high, length=2 * reach)
        results, succeeded, checks = images.clone(), torch.zeros_like(rows, dtype=torch.bool), checkpoints(self.steps)
        for step in range(self.steps + 1):
            rounded, active = _on_levels(state.images).requires_grad_(), rows[state.rows]
            logits = self.logits(rounded, active)
            values = loss(logits.flatten(0, 1), active.repeat_interleave(logits.shape[1])).view(len(active), -1).mean(1)
            state.observe(values.detach(), torch.autograd.grad(values.sum(), rounded)[0].nan_to_num_())
            if (done := check(rounded.detach(), logits.detach().mean(1), active)).any():
                results[state.rows[done]], succeeded[state.rows[done]] = rounded.detach()[done], True
                if not len((state := state.keep(~done)).rows):
                    break
            if step in checks:
                state.halve_if_stuck(checks[step])
            state.step(INERTIA if step else 0.0)
        results[state.rows] = _on_levels(state.best)
        return results, succeeded


def _on_levels(images: Tensor) -> Tensor:
    return (images * 255).round_() / 255


class APGD(ModelAttack):
    """On the cross-entropy, and then on the DLR loss towards each of the best wrong classes."""

    name = "apgd"

    def __init__(
        self,
        models: Any = SOURCES,
        defenses: Any = "none",
        steps: int = STEPS,
        seed: int = 0,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        if steps < 1:
            raise FeintError("steps must be at least 1")
        super().__init__(models, defenses, seed, device, precision)
        self.steps = self.identity["steps"] = steps

    def ascend(self, clean: Tensor, examples: Sequence[Example], eps: int) -> Tensor:
        search = AutoPGD(
            self.models, self.twin, clean, [rng_for(self.seed, each.pixels) for each in examples], self.steps
        )
        sign, rows = 1 if examples[0].target is None else -1, torch.arange(len(clean), device=self.place)
        classes = torch.tensor([each.label if sign > 0 else each.target for each in examples], device=self.place)

        def check(images: Tensor, logits: Tensor, rows: Tensor) -> Tensor:
            others = logits.scatter(1, classes[rows, None], -torch.inf).amax(1)
            return sign * (others - logits.gather(1, classes[rows, None])[:, 0]) > CONFIDENCE

        results, done = search.run(lambda logits, rows: sign * log_odds(logits, classes[rows]), check, rows, eps)
        for targets in search.rivals(classes, rows) if sign > 0 else ():
            with torch.no_grad():  # one that is wrong, though not by much, is left as it is
                rows = (search.logits(results, torch.arange(len(clean))).mean(1).argmax(1) == classes).nonzero()[:, 0]
            if not len(rows):
                break
            found, done = search.run(targeted_dlr(classes, targets), check, rows, eps)
            with torch.no_grad():
                done |= search.logits(found, rows).mean(1).argmax(1) != classes[rows]
            results[rows[done]] = found[done]
        return results
