"""A defence: steps joined by `+`, as in `jpeg:75+noise:8`."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from feint.submission.errors import FeintError, cause, suggest
from feint.submission.images import Pixels
from feint.submission.parallel import batched, threaded_map
from feint.submission.plan import output_name
from feint.submission.seeding import rng_for
from feint.submission.sign_noise import add_sign_noise
from feint.submission.user_code import load_object, names_code

from . import filters
from .purifier import SHIPPED, Purifier

# A name or chain, a function of a uint8 image (and perhaps `rng`), or a sequence of those to chain.
DefenseSpec = str | Callable[..., Any] | Sequence[str | Callable[..., Any]]


@dataclass(frozen=True)
class Filter:
    function: Callable[[Pixels, np.random.Generator, Any], Pixels]
    parameter: str
    default: float  # an int if the parameter must be whole
    low: float
    high: float


FILTERS = {
    "resize": Filter(filters.resize_down_and_up, "smallest side", 199, 8, 399),
    "noise": Filter(filters.gaussian_noise, "σ in levels", 8.0, 0, 255),
    "sign-noise": Filter(add_sign_noise, "levels", 24, 0, 255),
    "random-pad": Filter(filters.random_pad, "draws", 30, 1, 100),
    "jpeg": Filter(filters.jpeg, "quality", 75, 1, 100),
    "bit-depth": Filter(filters.bit_depth, "bits", 3, 1, 8),
    "median": Filter(filters.median, "window", 2, 1, 15),
    "blur": Filter(filters.blur, "σ in pixels", 5.0, 0.1, 100),
}
OTHERS = {
    "none": "no defence",
    "purifier": "a learned denoiser; or purifier:FILE.onnx",
    "runner-up": "ignore one class: the attack's most common one, or runner-up:INDEX",
}


@dataclass(frozen=True)
class Step:
    function: Callable[[Pixels, np.random.Generator], Pixels]
    key: str | None  # all that decides its output; None for a user's function
    draws: int = 1


@dataclass(frozen=True)
class Defense:
    name: str
    steps: tuple[Step, ...] = ()
    ignored: int | Literal["most common"] | None = None  # the class that is never answered
    sources: tuple[str, ...] = ()  # the models that its learned steps trained against

    @property
    def key(self) -> str | None:
        """Equal for defences that show the classifier the same images."""
        keys = [step.key for step in self.steps]
        return None if None in keys else "+".join(map(str, keys))

    def check_classes(self, classes: int) -> None:
        if isinstance(self.ignored, int) and self.ignored >= classes:
            raise FeintError(f"defence {self.name}: the model's classes are 0 to {classes - 1}")

    def views(self, pixels: Pixels, name: str, seed: int = 0) -> list[Pixels]:
        """What the classifier sees. Images of one name get the same draws, clean or attacked."""
        rng = rng_for(seed, name.encode(errors="surrogateescape"))
        images = [pixels]
        for step in self.steps:
            images = [step.function(image, rng) for image in images for _ in range(step.draws)]
        return images

    def batches(self, images: Iterable[tuple[str, Pixels]], seed: int) -> Iterator[dict[str, list[Pixels]]]:
        """The views of named images, a few megabytes at a time."""
        threaded = self.key is not None  # a user's function may not be safe in threads
        defended = threaded_map(
            lambda item: (item[0], self.views(item[1], output_name(item[0]), seed)), images, threaded
        )
        return map(dict, batched(defended, lambda item: sum(view.nbytes for view in item[1])))


def parse_defense(spec: DefenseSpec) -> Defense:
    parts: list[Any] = [spec] if isinstance(spec, str) or callable(spec) else list(spec)
    links = [_link(link) for part in parts for link in (part.split("+") if isinstance(part, str) else [part])]
    if not links:
        raise FeintError("name a defence, or none")
    name = "+".join(link.name for link in links)
    ignored = [link.ignored for link in links if link.ignored is not None]
    if len(ignored) > 1 or sum(step.draws > 1 for link in links for step in link.steps) > 1:
        raise FeintError(f"defence {name}: runner-up and random-pad can each stand only once in a chain")
    steps = tuple(step for link in links for step in link.steps)
    return Defense(name, steps, next(iter(ignored), None), tuple(s for link in links for s in link.sources))


def _link(spec: str | Callable[..., Any]) -> Defense:
    if callable(spec):
        return _users(spec, getattr(spec, "__name__", type(spec).__name__))
    spec = spec.strip()
    if names_code(spec):
        return _users(load_object(spec), Path(spec).name)
    kind, colon, text = spec.partition(":")
    kind = kind.lower().replace("_", "-")
    if kind in FILTERS:
        chosen = FILTERS[kind]
        value = _parameter(spec, text, chosen) if colon else chosen.default
        step = Step(lambda pixels, rng: chosen.function(pixels, rng, value), f"{kind}:{value}")
        return Defense(spec, (replace(step, draws=int(value)) if kind == "random-pad" else step,))
    if kind == "purifier":
        purifier = Purifier(Path(text) if text else SHIPPED)
        name = f"{kind}:{Path(text).name}" if text else spec  # reports travel, so they hold no folders
        return Defense(name, (Step(lambda pixels, _: purifier(pixels), purifier.digest),), None, (*purifier.sources,))
    if kind == "runner-up":
        if colon and not re.fullmatch("[0-9]+", text):
            raise FeintError(f"defence {spec}: the class to ignore is an index from 0")
        return Defense(spec, ignored=int(text) if colon else "most common")
    if kind == "none" and not colon:
        return Defense(kind)
    raise FeintError(f"no defence '{spec}'; {suggest(kind, FILTERS | OTHERS)}")


def _parameter(spec: str, text: str, chosen: Filter) -> float:
    try:
        value = type(chosen.default)(text)
    except ValueError:
        value = float("nan")
    if not chosen.low <= value <= chosen.high:
        number = "a whole number" if isinstance(chosen.default, int) else "a number"
        raise FeintError(f"defence {spec}: the {chosen.parameter} must be {number} from {chosen.low} to {chosen.high}")
    return value


def _users(function: Callable[..., Any], name: str) -> Defense:
    if not callable(function):
        raise FeintError(f"defence {name} is not a function")
    try:
        takes_rng = "rng" in inspect.signature(function).parameters
    except ValueError:  # a compiled function
        takes_rng = False

    def checked(pixels: Pixels, rng: np.random.Generator) -> Pixels:
        try:
            result = np.asarray(function(pixels.copy(), **({"rng": rng} if takes_rng else {})))
        except Exception as error:
            raise FeintError(f"defence {name} failed: {type(error).__name__}: {cause(error)}") from error
        if result.dtype != np.uint8 or result.ndim != 3 or result.shape[2] != 3 or not result.size:
            raise FeintError(f"defence {name} must return H×W×3 uint8, not {result.shape} {result.dtype}")
        return result

    return Defense(name, (Step(checked, None),))
