"""The attack contract. It applies the budget, so that no attack can skip it."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, final

import numpy as np
from numpy.typing import NDArray

from feint.core.errors import FeintError
from feint.data.budget import project
from feint.data.classes import ClassList
from feint.data.images import Pixels
from feint.data.png import Stamp

from .registry import build_attack

if TYPE_CHECKING:
    from feint.defenses.base import Defense
    from feint.models.classifier import ModelInfo

Candidate = NDArray[np.number]  # an adversarial image in levels, not yet rounded or clipped


class Example(NamedTuple):
    """An image to attack. Classes count from 0."""

    pixels: Pixels
    target: int | None = None  # the class to aim at
    label: int | None = None  # its true class


class Attack:
    """A subclass sets `identity`, and defines `propose`, or `propose_batch` if batches are faster."""

    identity: Stamp  # all that decides the output, besides the example and eps
    device = "cpu"
    threaded = True  # whether each core should take images of its own
    batch_size = 1
    classes: ClassList | None = None  # if it takes targets
    targets: Collection[int] = ()  # the classes that it can aim at
    needs_targets = False
    takes_labels = False
    built_from: tuple[str, dict[str, Any]] | None = None  # its method and options, if the registry built it

    def __reduce_ex__(self, protocol: Any) -> Any:
        """It is built afresh in the other process, since its sessions and locks cannot be sent there."""
        if self.built_from is None:
            return super().__reduce_ex__(protocol)
        return partial(build_attack, self.built_from[0], **self.built_from[1]), ()

    def propose(self, example: Example, eps: int) -> Candidate:
        raise NotImplementedError

    def propose_batch(self, examples: Sequence[Example], eps: int) -> Sequence[Candidate]:
        return [self.propose(example, eps) for example in examples]

    def predict(self, images: Sequence[Pixels]) -> NDArray[np.integer]:
        """Its models' classes for clean images, if it takes labels. They show what the labels count from."""
        raise NotImplementedError

    def labelled(self, examples: Sequence[Example]) -> Sequence[Example]:
        """Those that have neither a target nor a label get their clean answer as the label."""
        if examples[0].target is not None or examples[0].label is not None:
            return examples
        answers = self.predict([each.pixels for each in examples]).tolist()
        return [each._replace(label=answer) for each, answer in zip(examples, answers, strict=True)]

    @final
    def perturb(self, examples: Sequence[Example], eps: int) -> list[Pixels]:
        """Adversarial images, in whole levels and within eps of the clean ones."""
        candidates = self.propose_batch(examples, eps) if eps and examples else [each.pixels for each in examples]
        return [project(each.pixels, candidate, eps) for each, candidate in zip(examples, candidates, strict=True)]

    @final
    def __call__(self, pixels: Pixels, eps: int) -> Pixels:
        return self.perturb([Example(pixels)], eps)[0]

    def check_inputs(self, has_targets: bool, has_labels: bool) -> None:
        name = self.identity["attack"]
        if has_targets and self.classes is None:
            raise FeintError(f"{name} takes no targets; use --generator targeted, or a method such as mi-fgsm")
        if self.needs_targets and not has_targets:
            raise FeintError(f"{name} is a targeted generator; give each image's class with --targets")
        if has_labels and not self.takes_labels:
            raise FeintError(f"{name} uses no labels; leave out --labels, or choose a method such as pgd")


def model_identity(method: str, models: Sequence["ModelInfo"], defense: "Defense") -> Stamp:
    """What the stamp of a method says of the models and the defence that it attacked."""
    return {
        "attack": method,
        "sources": [model.name for model in models],
        "own_sources": any(model.origin in ("module", "onnx") for model in models),
        "weights": [model.facts["sha256"] for model in models],
        "preprocessing": [model.facts["preprocessing"] for model in models],
        "precision": [model.facts["hardware"].rpartition(", ")[2] for model in models],
        "defense": [defense.name, defense.key],
    }
