"""Attacking images that are already in memory."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, takewhile
from typing import Any

from feint.core.parallel import in_lists, threaded_map
from feint.data.images import Pixels
from feint.data.in_memory import HeldImages

from .base import Attack, Example
from .targets import labels_from_values, targets_from_values


def attack_images(
    attack: Attack,
    images: Sequence[Pixels],
    eps: int,
    targets: object = None,
    labels: object = None,
    until: Callable[[], bool] = lambda: False,
) -> list[Pixels]:
    """It stops early once `until` is true."""
    aims = [None] * len(images) if targets is None else targets_from_values(attack, targets, len(images))
    truths = [None] * len(images) if labels is None else labels_from_values(attack, labels, len(images))
    batches = list(in_lists(map(Example, images, aims, truths), attack.batch_size))
    results = threaded_map(
        partial(attack.perturb, eps=eps),
        takewhile(lambda _: not until(), batches),
        attack.threaded and len(batches) > 1,
    )
    return list(chain.from_iterable(results))


class MemoryRun:
    """Attacks whatever a caller passed, and gives it back in the same form."""

    def __init__(self, images: Any, eps: int, targets: object = None, labels: object = None) -> None:
        self.held, self.eps, self.targets, self.labels = HeldImages.of(images), eps, targets, labels
        self.count, self.drafts = len(self.held.pixels), list[Pixels]()

    def __call__(self, attack: Attack, until: Callable[[], bool] = lambda: False) -> Any:
        """Once `until` is true, the other images keep their drafts."""
        attack.check_inputs(self.targets is not None, self.labels is not None)
        labels = self.held.labels if self.labels is None and attack.takes_labels else self.labels
        results = attack_images(attack, self.held.pixels, self.eps, self.targets, labels, until)
        return self.held.like_input(results + self.drafts[len(results) :])

    def draft(self, attack: Attack) -> Any:
        """With an attack that uses no labels, and perhaps no targets."""
        targets = self.targets if attack.needs_targets else None
        self.drafts = attack_images(attack, self.held.pixels, self.eps, targets)
        return self.held.like_input(self.drafts)
