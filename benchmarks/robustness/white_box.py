"""The cascade's gradient attacks."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from feint.attacks.gradient.apgd import AutoPGD, Check, cross_entropy, targeted_dlr
from feint.attacks.gradient.model_attack import alike_batches, gives_gradient, to_levels
from feint.attacks.gradient.through_defense import DefenseTwin
from feint.attacks.gradient.unmasking import StraightThroughRounding
from feint.core.seeding import rng_for
from feint.defenses.base import Defense
from feint.models.torch_model import TorchModel

if TYPE_CHECKING:
    from .cascade import Cascade, Case


class WhiteBox:
    def __init__(self, model: TorchModel, defense: Defense, steps: int, seed: int) -> None:
        self.model, self.twin, self.steps, self.seed = model, DefenseTwin(defense), steps, seed
        self.zero_gradient = not gives_gradient(model)
        with self._unmasked():
            self.works = not self.zero_gradient or gives_gradient(model)
        self.trusted = not self.zero_gradient

    def _unmasked(self) -> AbstractContextManager[Any]:
        return StraightThroughRounding() if self.zero_gradient else nullcontext()

    @torch.inference_mode(False)
    @torch.enable_grad()
    def attack(self, cases: Sequence["Case"], cascade: "Cascade") -> None:
        for indices, clean in alike_batches(
            [case.pixels for case in cases], self.model.device, self.model.preprocessing.grey
        ):
            batch = [cases[index] for index in indices]
            search = AutoPGD(
                [self.model], self.twin, clean, [rng_for(self.seed, case.pixels) for case in batch], self.steps
            )
            with self._unmasked():
                _Batch(batch, search, cascade).run()


class _Batch:
    def __init__(self, cases: Sequence["Case"], search: AutoPGD, cascade: "Cascade") -> None:
        self.cases, self.search, self.cascade = cases, search, cascade
        self.labels = torch.tensor([case.label for case in cases], device=search.clean.device)

    def run(self) -> None:
        best = None  # each eps starts from the result of the one below
        for eps in filter(None, self.cascade.budgets):
            if len(rows := self._standing(self.cases, eps)):
                start = None if best is None else best[rows]
                best = self.search.clean.clone() if best is None else best
                best[rows], _ = self.search.run(
                    cross_entropy(self.labels), self._check(eps, "apgd-ce"), rows, eps, start
                )
        self.cascade.from_the_top(self.cases, self._targeted)

    def _targeted(self, cases: Sequence["Case"], eps: int) -> None:
        for targets in self.search.rivals(self.labels, self._standing(cases, eps)):
            if len(rows := self._standing(cases, eps)):
                self.search.run(targeted_dlr(self.labels, targets), self._check(eps, "apgd-dlr"), rows, eps)

    def _standing(self, cases: Sequence["Case"], eps: int) -> Tensor:
        names = {case.name for case in cases if case.stands_at(eps)}
        return self.labels.new_tensor([row for row, case in enumerate(self.cases) if case.name in names])

    def _check(self, eps: int, attack: str) -> Check:
        def check(images: Tensor, logits: Tensor, rows: Tensor) -> Tensor:
            if (wrong := logits.argmax(1) != self.labels[rows]).any():
                cases = [self.cases[row] for row in rows[wrong].tolist()]
                pixels = [*to_levels(images[wrong]).round().astype("uint8")]
                wrong[wrong.clone()] = wrong.new_tensor(self.cascade.submit(cases, pixels, eps, attack))
            return wrong

        return check
