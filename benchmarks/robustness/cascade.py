"""The attacks that an image must survive, cheapest first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from feint.attacks.base import Example
from feint.attacks.in_memory import attack_images
from feint.attacks.square import square_search
from feint.attacks.victim import Victim
from feint.data.budget import project
from feint.data.images import Pixels
from feint.submission.generator import load_generator

from .report import stands

if TYPE_CHECKING:
    from .white_box import WhiteBox

TRIAL = 5  # where gradients work, Square first gets this part of its queries, and the rest only if it breaks an image


@dataclass
class Case:
    """An image that was right when clean, and the smallest eps that has broken it so far."""

    name: str
    pixels: Pixels
    label: int
    eps: int | None = None
    attack: str | None = None
    answer: int | None = None
    adversarial: Pixels | None = field(default=None, repr=False)

    def stands_at(self, eps: int) -> bool:
        return stands(self, eps)


@dataclass
class Cascade:
    victim: Victim
    budgets: Sequence[int]  # rising
    queries: int
    white_box: "WhiteBox | None"

    @property
    def attacks(self) -> list[str]:
        return ["generator", *(("apgd-ce", "apgd-dlr") if self.white_box else ()), *["square"] * bool(self.queries)]

    def run(self, cases: Sequence[Case]) -> None:
        self._generator(cases)
        if self.white_box:
            self.white_box.attack(cases, self)
        doubted = not (self.white_box and self.white_box.trusted)
        for queries in dict.fromkeys([self.queries] if doubted else [self.queries // TRIAL, self.queries]):
            if queries:
                self.from_the_top(cases, lambda chosen, eps, queries=queries: self._square(chosen, eps, queries))
                if not any(case.attack == "square" for case in cases):
                    break

    def from_the_top(self, cases: Sequence[Case], attack: Callable[..., None]) -> None:
        """Run a costly attack at the largest eps that each image has survived, and lower only for those it breaks.

        An image that survives a larger budget is taken to survive the smaller ones, which lie inside it.
        """
        survived: set[str] = set()
        for eps in filter(None, reversed(self.budgets)):
            if chosen := [case for case in cases if case.stands_at(eps) and case.name not in survived]:
                attack(chosen, eps)
                survived |= {case.name for case in chosen if case.stands_at(eps)}

    def submit(self, cases: Sequence[Case], candidates: Sequence[Pixels], eps: int, attack: str) -> list[bool]:
        """The only way to break an image: in levels, within eps, and through the real defence and preprocessing."""
        images = [project(case.pixels, each, eps) for case, each in zip(cases, candidates, strict=True)]
        answers = self.victim.scores(images, [case.name for case in cases]).argmax(1).tolist()
        for case, image, answer in zip(cases, images, answers, strict=True):
            if answer != case.label:
                case.eps, case.attack, case.answer, case.adversarial = eps, attack, answer, image
        return [answer != case.label for case, answer in zip(cases, answers, strict=True)]

    def _generator(self, cases: Sequence[Case]) -> None:
        for eps in filter(None, self.budgets):
            if standing := [case for case in cases if case.stands_at(eps)]:
                images = attack_images(load_generator("default", "cpu"), [case.pixels for case in standing], eps)
                self.submit(standing, images, eps, "generator")

    def _square(self, cases: Sequence[Case], eps: int, queries: int) -> None:
        blind = replace(self.victim, seed=self.victim.seed + 1)  # an attacker does not know a random defence's draws
        examples = [Example(case.pixels, label=case.label) for case in cases]
        grey = self.victim.classifiers[0].info.facts["preprocessing"].get("grey", False)
        self.submit(cases, square_search(blind, examples, eps, queries, self.victim.seed, grey), eps, "square")
