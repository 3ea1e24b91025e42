"""Refinement: many cheap gradient steps, each through one model and one random view, to improve on one pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from feint.attacks.base import Attack, Candidate, Example
from feint.attacks.clock import FEWEST_PASSES, Clock
from feint.core.errors import FeintError
from feint.core.seeding import rng_for
from feint.data.budget import add_direction
from feint.data.classes import BRAIN_CORAL, IMAGENET_CLASSES
from feint.data.images import SIDE, resize
from feint.models.soft_gradients import soften
from feint.models.tensors import to_tensor
from feint.models.torch_model import TorchModel

from .model_attack import ModelAttack, alike_batches, to_levels
from .sign_ascent import sign_ascent, unit_size

MOMENTUM = 0.9
CROP, CROPPED_UNTIL = 0.72, 0.7  # early passes see this much of a view's side, which halves their cost


@dataclass(frozen=True)
class Plan:
    """How to refine for one aim and budget."""

    from_one_pass: bool
    first: float = 0.38  # the first step's length in units of eps, from which it falls to the last's
    last: float = 0.08
    pull: float = 0.0  # towards the one-pass result, whose pattern the steps would otherwise overwrite
    sink: float = 0.0  # the weight of the logit of the class that the generator leads to
    rival: float = 0.0  # the weight of the clean image's best wrong class


TARGETED = Plan(from_one_pass=True)
SMALL_EPS = Plan(from_one_pass=False, rival=0.5)
LARGE_EPS = Plan(from_one_pass=True, first=0.2, last=0.05, pull=0.3, sink=1.0)
LARGE = 11  # the eps from which the generator is the better start


class Refinement(ModelAttack):
    """`one_pass` gives the generator for targets, or for none. It gives None where that knows other classes."""

    name = "refine"

    def __init__(self, one_pass: Callable[[bool], Attack | None], passes: int, models: Any, *options: Any) -> None:
        if not (isinstance(passes, int) and passes >= 1):
            raise FeintError(f"--refine is a number of passes, at least 1, not {passes}")
        super().__init__(models, "none", *options)
        self.one_pass, self.passes, self.batch_size = one_pass, passes, 32 if self.device == "cuda" else 4
        self.clock: Clock | None = None
        self.identity |= {"passes": passes}
        for model in self.models:
            soften(model)

    def timed(self, clock: Clock) -> Self:
        """The same attack, with as many passes as the clock allows."""
        timed = object.__new__(type(self))
        identity = self.identity | {"passes": None, "time_limit": clock.seconds}
        vars(timed).update(vars(self), clock=clock, identity=identity, built_from=None)
        return timed

    @torch.inference_mode(False)
    @torch.enable_grad()
    def propose_batch(self, examples: Sequence[Example], eps: int) -> list[Candidate]:
        """It works on copies of up to 299 px, whose change is stretched to each image's size as a generator's is."""
        copies = [
            each._replace(pixels=resize(each.pixels, *np.minimum(each.pixels.shape[1::-1], SIDE).tolist()))
            for each in examples
        ]
        generator, results = self.one_pass(examples[0].target is not None), dict[int, Candidate]()
        for indices, clean in alike_batches([each.pixels for each in copies], self.place):
            with self.busy:
                passes = _Passes(self, [copies[index] for index in indices], clean.contiguous(), eps, generator)
                found = passes.run()
            for index, change in zip(indices, to_levels(found - clean), strict=True) if found is not None else ():
                results[index] = add_direction(examples[index].pixels, change / eps, eps)
        return [
            results[index] if index in results else generator.propose(each, eps) if generator else each.pixels
            for index, each in enumerate(examples)
        ]


class _Passes:
    """The refinement of one batch. The models take turns."""

    def __init__(
        self, attack: Refinement, examples: Sequence[Example], clean: Tensor, eps: int, generator: Attack | None
    ) -> None:
        self.attack, self.examples, self.clean, self.eps, self.generator = attack, examples, clean, eps, generator
        aimed = examples[0].target is not None
        self.plan = SMALL_EPS if not generator else TARGETED if aimed else LARGE_EPS if eps >= LARGE else SMALL_EPS
        self.turns, self.rngs = cycle(attack.models), [rng_for(attack.seed, each.pixels) for each in examples]
        self.taken, self.done = 0, 0.0

    def run(self) -> Tensor | None:
        """None if the clock left too few passes to beat the generator."""
        reach, start = self.eps / 255, self.clean
        if self.generator and self.plan.from_one_pass:
            start = to_tensor(self.generator.perturb(self.examples, self.eps), start.device)[
                :, : start.shape[1]
            ].contiguous()
        self.pull = self.plan.pull * (start - self.clean) / reach
        found = sign_ascent(
            self._gradient, self.clean, reach, self._lengths(), start=start, momentum=MOMENTUM, direction=_clamped
        )
        return None if self.attack.clock and self.generator and self.taken < FEWEST_PASSES // 2 else found

    def _lengths(self) -> Iterator[float]:
        clock, passes, plan = self.attack.clock, self.attack.passes, self.plan
        for done in clock.passes(len(self.examples)) if clock else (index / passes for index in range(passes)):
            self.done = done
            yield self.eps / 255 * (plan.first + (plan.last - plan.first) * done)
            self.taken += 1

    def _gradient(self, images: Tensor) -> Tensor:
        if not self.taken:
            self.weights = self._class_weights()
        model, images = next(self.turns), images.detach().requires_grad_()
        crop = CROP if model.any_size and self.done < CROPPED_UNTIL else 1.0
        logits = model.classify(random_views(images, model, crop, self.rngs))
        (gradient,) = torch.autograd.grad(logits, images, self.weights)
        if min(images.shape[2:]) >= 224:  # a grain of single pixels transfers badly, above all to transformers
            gradient = F.avg_pool2d(gradient, 3, 1, 1)
        return unit_size(gradient) + self.pull if self.plan.pull else gradient

    def _class_weights(self) -> Tensor:
        """The objective is a sum of logits, which unlike a cross-entropy never saturates."""
        attack, rows = self.attack, range(len(self.examples))
        weights = np.zeros((len(rows), attack.models[0].info.classes), np.float32)
        if self.examples[0].target is not None:
            weights[rows, [each.target or 0 for each in self.examples]] = 1
        else:
            logits = attack.mean_logits([each.pixels for each in self.examples])
            labels = [
                row.argmax() if each.label is None else each.label
                for row, each in zip(logits, self.examples, strict=True)
            ]
            logits[rows, labels] = -np.inf
            weights[rows, logits.argmax(1)] += self.plan.rival
            if weights.shape[1] == IMAGENET_CLASSES:
                weights[:, BRAIN_CORAL] += self.plan.sink
            weights[rows, labels] = -1
        return torch.from_numpy(weights - weights.mean(1, keepdims=True)).to(attack.place)


def _clamped(velocity: Tensor) -> Tensor:
    """Between the velocity and its sign."""
    return unit_size(velocity).clamp_(-2, 2)


def random_views(images: Tensor, model: TorchModel, crop: float, rngs: Sequence[np.random.Generator]) -> Tensor:
    """Each image zoomed, turned, stretched, moved, perhaps mirrored, and with its channels' contrast changed.

    A `crop` below 1 takes only that much of the model's side, at the same scale, which costs less.
    """
    draws = np.stack([rng.uniform(-1, 1, 9) for rng in rngs]).T
    zoom, angle, stretch, mirror = 1.5 ** draws[0], 0.2 * draws[1], 1.1 ** draws[2], np.sign(draws[3])
    across, down = crop / zoom * stretch * mirror, crop / zoom / stretch
    x, y = draws[4:6] * (0.1 + np.maximum(0, 1 - crop / zoom))
    theta = np.array(
        [[across * np.cos(angle), -down * np.sin(angle), x], [across * np.sin(angle), down * np.cos(angle), y]]
    )
    size = [side if crop == 1 else 32 * max(1, round(side * crop / 32)) for side in model.preprocessing.size]
    grid = F.affine_grid(torch.from_numpy(theta).permute(2, 0, 1).to(images), [len(images), 3, *size], False)
    views = F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    return 0.5 + (views - 0.5) * torch.from_numpy(1 + 0.25 * draws[6:].T[..., None, None]).to(images)
