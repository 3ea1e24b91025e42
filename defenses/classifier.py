"""What scoring and `defend` need of a classifier, and its answer behind a defence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..submission.errors import FeintError
from ..submission.images import Pixels


@dataclass(frozen=True)
class About:
    name: str
    classes: int
    aliases: Sequence[Sequence[str]] | None  # each class's names, the one to show first
    facts: dict[str, Any]  # the weights' hash, preprocessing, precision and device
    own: bool  # a user's model, whose name says nothing about its weights
    cacheable: bool  # whether `facts` hold all that decides its answers

    def class_name(self, index: int) -> str:
        return self.aliases[index][0] if self.aliases else f"class {index}"


class Classifier(Protocol):
    about: About

    def logits(self, images: Sequence[Pixels]) -> NDArray[np.float32]:
        """Images of any size in, one row for each out."""


def probabilities(classifier: Classifier, views: Sequence[Sequence[Pixels]]) -> NDArray[np.float64]:
    """For each image, the mean over the views that a defence made of it."""
    logits = classifier.logits([view for image in views for view in image]).astype(np.float64)
    if not np.isfinite(logits.max(1)).all():
        raise FeintError(f"model {classifier.about.name} put out a value that is not a number")
    if (logits >= 0).all() and np.allclose(logits.sum(1), 1, atol=1e-3):
        shares = logits  # the model ends in a softmax of its own
    else:
        shares = np.exp(logits - logits.max(1, keepdims=True))
        shares /= shares.sum(1, keepdims=True)
    return shares.reshape(len(views), -1, shares.shape[1]).mean(1)


def check_output(name: str, shape: Sequence[int], declared: Sequence[str] | None) -> int:
    """The number of classes, from the shape of a model's answer to one image."""
    if len(shape) != 2 or shape[1] < 2:
        raise FeintError(f"model {name} must put out one score for each of 2 or more classes, not shape {(*shape,)}")
    if declared is not None and len(declared) != shape[1]:
        raise FeintError(f"model {name} puts out {shape[1]} classes, and {len(declared)} are declared")
    return shape[1]


def check_same_classes(counts: dict[str, int]) -> None:
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise FeintError(f"an ensemble's models need the same classes: {listed}")
