"""The defences by name, and reading a chain of them such as `jpeg:75+noise:8`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from feint.core.errors import FeintError, suggest
from feint.core.user_code import names_code

from .base import Defense, Step
from .user_function import user_step

# A name or chain, a function of a uint8 image (and perhaps `rng`), or a sequence of those to chain.
DefenseSpec = str | Callable[..., Any] | Sequence[str | Callable[..., Any]]


@dataclass(frozen=True)
class Transform:
    """A function of an image, random numbers and one parameter, which is named and imported only when it is used."""

    function: str
    parameter: str
    default: float  # an int if the parameter must be whole
    low: float
    high: float
    twin: str | None = None  # in attacks/gradient/through_defense.py

    @property
    def description(self) -> str:
        return f"its parameter is the {self.parameter}, {self.default:g} by default"

    def build(self, name: str, text: str | None) -> Step:
        try:
            value = self.default if text is None else type(self.default)(text)
        except ValueError:
            value = float("nan")
        if not self.low <= value <= self.high:
            number = "a whole number" if isinstance(self.default, int) else "a number"
            raise FeintError(f"defence {name}: the {self.parameter} must be {number} from {self.low} to {self.high}")
        function, draws = resolve_name(f"{__package__}.{self.function}"), int(value) if self.parameter == "draws" else 1
        twin = self.twin and f"feint.attacks.gradient.through_defense:{self.twin}"
        return Step(
            name,
            lambda pixels, rng: function(pixels, rng, value),
            f"{_kind(name)}:{value}",
            draws,
            parameter=value,
            twin=twin,
        )


@dataclass(frozen=True)
class Other:
    """A function that makes a step from its name and the text after the colon."""

    function: str
    description: str

    def build(self, name: str, text: str | None) -> Step:
        step: Step = resolve_name(f"{__package__}.{self.function}")(name, text)
        return step


DEFENSES: dict[str, Transform | Other] = {
    "none": Other("registry:none", "no defence"),
    "purifier": Other("purifier:purifier_step", "a learned denoiser; or purifier:FILE.onnx"),
    "runner-up": Other("registry:runner_up", "ignore one class: the attack's most common one, or runner-up:INDEX"),
    "resize": Transform("transforms:resize_down_and_up", "smallest side", 199, 8, 399, "resize_down_and_up"),
    "noise": Transform("transforms:gaussian_noise", "σ in levels", 8.0, 0, 255),
    "sign-noise": Transform("transforms:sign_noise", "levels", 24, 0, 255),
    "random-pad": Transform("transforms:random_pad", "draws", 30, 1, 100, "pad_randomly"),
    "jpeg": Transform("transforms:jpeg", "quality", 75, 1, 100),
    "bit-depth": Transform("transforms:bit_depth", "bits", 3, 1, 8),
    "median": Transform("transforms:median", "window", 2, 1, 15, "median"),
    "blur": Transform("transforms:blur", "σ in pixels", 5.0, 0.1, 100, "blur"),
}


def none(name: str, text: str | None) -> Step:
    if text is not None:
        raise FeintError(f"no defence '{name}'; did you mean 'none'?")
    return Step("none")


def runner_up(name: str, text: str | None) -> Step:
    if text is not None and not re.fullmatch("[0-9]+", text):
        raise FeintError(f"defence {name}: the class to ignore is an index from 0")
    return Step(name, ignored="most common" if text is None else int(text))


def parse_defense(spec: DefenseSpec) -> Defense:
    parts = spec if isinstance(spec, list | tuple) else [spec]
    links = (link for part in parts for link in (map(str.strip, part.split("+")) if isinstance(part, str) else [part]))
    return Defense(tuple(map(_step, links)))


def _kind(name: str) -> str:
    return name.partition(":")[0].lower().replace("_", "-")


def _step(link: Any) -> Step:
    if not isinstance(link, str) or names_code(link):
        return user_step(link)
    if _kind(link) not in DEFENSES:
        raise FeintError(f"no defence '{link}'; {suggest(_kind(link), DEFENSES)}")
    return DEFENSES[_kind(link)].build(link, link.partition(":")[2] if ":" in link else None)
