"""Attacking images that are already in memory."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from feint.core.parallel import in_lists, threaded_map
from feint.data.images import Pixels
from feint.data.in_memory import HeldImages

from .base import Attack, Example
from .targets import labels_from_values, targets_from_values


def attack_images(
    attack: Attack, images: Sequence[Pixels], eps: int, targets: object = None, labels: object = None
) -> list[Pixels]:
    aims = [None] * len(images) if targets is None else targets_from_values(attack, targets, len(images))
    truths = [None] * len(images) if labels is None else labels_from_values(attack, labels, len(images))
    batches = list(in_lists(map(Example, images, aims, truths), attack.batch_size))
    results = threaded_map(partial(attack.perturb, eps=eps), batches, attack.threaded and len(batches) > 1)
    return list(chain.from_iterable(results))


class MemoryRun:
    """Attacks whatever a caller passed, and gives it back in the same form."""

    def __init__(self, images: Any, eps: int, targets: object = None, labels: object = None) -> None:
        self.held, self.eps, self.targets, self.labels = HeldImages.of(images), eps, targets, labels
        self.count = len(self.held.pixels)

    def __call__(self, attack: Attack) -> Any:
        attack.check_inputs(self.targets is not None, self.labels is not None)
        labels = self.held.labels if self.labels is None and attack.takes_labels else self.labels
        return self.held.like_input(attack_images(attack, self.held.pixels, self.eps, self.targets, labels))

    def draft(self, attack: Attack) -> Any:
        """With an attack that uses no labels, and perhaps no targets."""
        targets = self.targets if attack.needs_targets else None
        return self.held.like_input(attack_images(attack, self.held.pixels, self.eps, targets))
