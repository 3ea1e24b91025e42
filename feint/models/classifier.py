"""The classifier contract, which is all that scoring and `defend` need of a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, Literal, NotRequired, Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

from feint.core.errors import FeintError, cause
from feint.data.classes import IMAGENET_CLASSES, ClassList
from feint.data.images import Pixels

from .declaration import UserModel

Origin = Literal["hub", "file", "onnx", "module"]


class ModelFacts(TypedDict):
    """What decides a model's answers, as reports give it."""

    sha256: str  # of its weights
    preprocessing: NotRequired[dict[str, Any]]
    hardware: str  # and precision


@dataclass(frozen=True)
class ModelInfo(ClassList):
    facts: ModelFacts
    origin: Origin

    @property
    def cacheable(self) -> bool:
        """Whether `facts` hold all that decides its answers. A user's code could do anything."""
        return self.origin != "module"

    @property
    def batch_size(self) -> int:
        """Images that a CPU does best at once: 4 at 224 px, and more of smaller ones."""
        return min(256, max(4, 200_000 // math.prod(self.facts["preprocessing"]["size"])))


class Classifier(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def logits(self, images: Sequence[Pixels]) -> NDArray[np.float32]:
        """Images of any size in, one row for each out."""


def probabilities(classifier: Classifier, views: Sequence[Sequence[Pixels]]) -> NDArray[np.float64]:
    """For each image, the mean over the views that a defence made of it."""
    logits = classifier.logits([view for image in views for view in image]).astype(np.float64)
    if not np.isfinite(logits.max(1)).all():
        raise FeintError(f"model {classifier.info.name} put out a value that is not a number")
    if are_probabilities(logits):
        shares = logits
    else:
        shares = np.exp(logits - logits.max(1, keepdims=True))
        shares /= shares.sum(1, keepdims=True)
    return shares.reshape(len(views), -1, shares.shape[1]).mean(1)


def are_probabilities(scores: NDArray[np.floating]) -> bool:
    """Whether the model ends in a softmax of its own."""
    return bool((scores >= 0).all() and np.allclose(scores.sum(1), 1, atol=1e-3))


def row_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """Without the axes of length 1 that pooling leaves around the classes."""
    return (*shape[:1], *(length for length in shape[1:] if length != 1))


def failure(name: str, size: Sequence[int], error: Exception) -> FeintError:
    hint = "it was given {}×{} images, so declare its size if that is wrong".format(*size)
    return FeintError(f"model {name} failed: {cause(error)}; {hint}")


def choose_output(declared: UserModel, shapes: Mapping[Any, Sequence[int]]) -> Any:
    """The key of the output that holds the classes' scores. It is never guessed, since features look alike."""
    keys, listed = list(shapes), ", ".join(f"{key}: {(*shape,)}" for key, shape in shapes.items())
    if declared.output is not None:
        if declared.output in keys or declared.output in range(len(keys)):
            return declared.output if declared.output in keys else keys[int(declared.output)]
        raise FeintError(f"model {declared.title} has no output {declared.output}; it has {listed}")
    rows = [key for key, shape in shapes.items() if len(row_shape(shape)) == 2]
    sized = [key for key in rows if row_shape(shapes[key])[1] == len(declared.classes or ())]
    for found in (keys, [key for key in keys if key == "logits"], sized):
        if len(found) == 1:
            return found[0]
    raise FeintError(
        f"model {declared.title} has several outputs ({listed}); choose the logits with a line such as "
        f"output = {(rows or keys or [0])[-1]!r} in a TOML declaration, or with UserModel(output=...)"
    )


@cache
def imagenet_names(subset: str = "imagenet-1k") -> list[list[str]]:
    """Each class's words, then all of them together, then its WordNet id."""
    from timm.data import ImageNetInfo

    info = ImageNetInfo(subset)
    return [[*(text := info.label_name_to_description(wnid)).split(", "), text, wnid] for wnid in info.label_names()]


def class_names(
    count: int, declared: Sequence[str] | None, published: Sequence[Sequence[str]] | None = None
) -> Sequence[Sequence[str]] | None:
    """A model with 1,000 classes and no names for them is taken to have ImageNet's."""
    if declared:
        return [[name] for name in declared]
    return published or (imagenet_names() if count == IMAGENET_CLASSES and find_spec("timm") else None)


def count_classes(name: str, shape: Sequence[int], declared: Sequence[str] | None) -> int:
    """The number of classes, from the shape of a model's answer to one image."""
    if len(shape) != 2 or shape[1] < 2:
        raise FeintError(f"model {name} must put out one score for each of 2 or more classes, not shape {(*shape,)}")
    if declared is not None and len(declared) != shape[1]:
        raise FeintError(f"model {name} puts out {shape[1]} classes, and {len(declared)} are declared")
    return shape[1]


def check_same_classes(models: Sequence[ModelInfo]) -> None:
    if len({model.classes for model in models}) > 1:
        listed = ", ".join(f"{model.name} has {model.classes}" for model in models)
        raise FeintError(f"an ensemble's models need the same classes: {listed}")
    named = [(model.name, model.aliases) for model in models if model.aliases]
    for (first, ours), (second, theirs) in pairwise(named):
        names = [[aliases[0].casefold() for aliases in each] for each in (ours, theirs)]
        if names[0] != names[1] and sorted(names[0]) == sorted(names[1]):
            raise FeintError(f"an ensemble's models need the same classes: {first} and {second} order them differently")
