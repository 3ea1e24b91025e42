"""What a white-box or query attack is aimed at: classifiers behind a defence, as they really answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from feint.core.errors import FeintError
from feint.data.images import Pixels
from feint.defenses.base import Defense
from feint.models.classifier import Classifier, check_same_classes, probabilities


@dataclass(frozen=True)
class Victim:
    classifiers: Sequence[Classifier]
    defense: Defense
    seed: int = 0  # of a random defence's draws

    def __post_init__(self) -> None:
        check_same_classes([model.info for model in self.classifiers])
        if self.defense.ignored == "most common":
            raise FeintError("this needs the class that runner-up should ignore, as in runner-up:109")
        self.defense.check_classes(self.classifiers[0].info.classes)

    def scores(self, images: Sequence[Pixels], names: Sequence[str] = ()) -> NDArray[np.float64]:
        """The logarithm of each class's mean probability. `names` seed the defence, as in scoring."""
        named = zip(images, names or [""] * len(images), strict=True)
        views = [self.defense.views(pixels, name, self.seed) for pixels, name in named]
        shares = np.mean([probabilities(model, views) for model in self.classifiers], axis=0)
        if isinstance(self.defense.ignored, int):
            shares[:, self.defense.ignored] = 0
        return np.log(shares + np.finfo(shares.dtype).tiny)


def margins(scores: NDArray[np.floating], classes: Sequence[int]) -> NDArray[np.floating]:
    """How far each image's class leads the best other one. Below 0, it is not the answer."""
    rows, others = np.arange(len(scores)), scores.copy()
    others[rows, classes] = -np.inf
    return np.asarray(scores[rows, classes] - others.max(1))
