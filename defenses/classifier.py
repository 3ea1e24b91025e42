"""What scoring and `defend` need of a classifier, and its answer behind a defence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from ..submission.classes import ClassList
from ..submission.errors import FeintError
from ..submission.images import Pixels

Origin = Literal["hub", "file", "onnx", "module"]


@dataclass(frozen=True)
class About(ClassList):
    facts: dict[str, Any]  # the weights' hash, preprocessing, precision and device
    origin: Origin

    @property
    def cacheable(self) -> bool:
        """Whether `facts` hold all that decides its answers. A user's code could do anything."""
        return self.origin != "module"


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


def check_same_classes(models: Sequence[About]) -> None:
    if len({model.classes for model in models}) > 1:
        listed = ", ".join(f"{model.name} has {model.classes}" for model in models)
        raise FeintError(f"an ensemble's models need the same classes: {listed}")
    named = [(model.name, model.aliases) for model in models if model.aliases]
    for (first, ours), (second, theirs) in pairwise(named):
        names = [[aliases[0].casefold() for aliases in each] for each in (ours, theirs)]
        if names[0] != names[1] and sorted(names[0]) == sorted(names[1]):
            raise FeintError(f"an ensemble's models need the same classes: {first} and {second} order them differently")
