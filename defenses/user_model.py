"""A user's own classifier, and the preprocessing that it declares."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ..submission.errors import FeintError, suggest
from ..submission.files import read_toml
from .user_code import names_code

WEIGHTS = (".safetensors", ".pth", ".pt", ".ckpt")
SURROGATE = "apr:"  # before a run folder


@dataclass(frozen=True)
class UserModel:
    """The model gets `(RGB in [0, 1] × scale − mean) / std`, at `size` × `size`."""

    model: Any  # an ONNX file, `file.py:name` or a torch module
    name: str | None = None
    size: int | None = None  # by default the ONNX input's, or else 299
    crop: float | None = None  # the part of the shorter side that a central square keeps; None squashes
    scale: float = 1.0
    mean: Sequence[float] = (0.0, 0.0, 0.0)
    std: Sequence[float] = (1.0, 1.0, 1.0)
    bgr: bool = False  # mean and std are then in that order too
    classes: Sequence[str] | None = None

    def __post_init__(self) -> None:
        def number(value: Any) -> bool:
            return isinstance(value, int | float) and not isinstance(value, bool)

        def listed(values: Any) -> bool:
            return isinstance(values, list | tuple)

        rules = {
            "name must be text": isinstance(self.name, str | None),
            "size must be a whole number of pixels": self.size is None or (type(self.size) is int and self.size > 0),
            "crop must be above 0 and at most 1": self.crop is None or (number(self.crop) and 0 < self.crop <= 1),
            "scale must be above 0": number(self.scale) and self.scale > 0,
            "mean must be three numbers": listed(self.mean) and [*map(number, self.mean)] == [True] * 3,
            "std must be three numbers above 0": listed(self.std)
            and [number(s) and s > 0 for s in self.std] == [True] * 3,
            "bgr must be true or false": isinstance(self.bgr, bool),
            "classes must be a list of names": self.classes is None
            or (listed(self.classes) and all(isinstance(name, str) for name in self.classes)),
        }
        for rule, holds in rules.items():
            if not holds:
                raise FeintError(f"model {self.title}: {rule}")

    @property
    def title(self) -> str:
        is_file = isinstance(self.model, str | os.PathLike)
        return str(self.name or (Path(self.model).name if is_file else type(self.model).__name__))

    @property
    def is_onnx(self) -> bool:
        return isinstance(self.model, str | os.PathLike) and not names_code(os.fspath(self.model))

    def preprocessing(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("size", "crop", "scale", "mean", "std", "bgr")}

    def window(self, width: int, height: int) -> tuple[int, int, int, int]:
        """The left, top, right and bottom of what the model sees of an image."""
        if self.crop is None:
            return 0, 0, width, height
        side = max(1, round(min(width, height) * self.crop))
        left, top = (width - side) // 2, (height - side) // 2
        return left, top, left + side, top + side


def may_run_code(text: str) -> bool:
    return names_code(text) or text.lower().endswith(".toml")


def without_folders(name: str) -> str:
    """A zoo name as reports, stamps and cards give it. They travel, so they hold no paths."""
    if name.startswith(SURROGATE):
        return SURROGATE + Path(name.removeprefix(SURROGATE)).name
    return Path(name).name if name.lower().endswith(WEIGHTS) else name


def declare(spec: Any) -> UserModel | str:
    """What a `--models` entry stands for: a user's model, or a name for the zoo."""
    if isinstance(spec, UserModel):
        return spec
    if not isinstance(spec, str | os.PathLike):
        return UserModel(spec)
    text = os.fspath(spec)
    if not (may_run_code(text) or text.lower().endswith(".onnx")):
        return text if text.lower().endswith(WEIGHTS) else text.removeprefix("timm/")
    return _read(Path(text)) if text.lower().endswith(".toml") else UserModel(text)


def _read(path: Path) -> UserModel:
    table = read_toml(path)
    known = [field.name for field in fields(UserModel)]
    for key in table:
        if key not in known:
            raise FeintError(f"{path}: unknown key '{key}'; {suggest(key, known)}")
    if not isinstance(table.get("model"), str):
        raise FeintError(f'{path}: name the model, as in model = "net.onnx" or model = "net.py:build"')
    return UserModel(**{"name": path.stem, **table, "model": str(path.parent / table["model"])})
