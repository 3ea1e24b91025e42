"""What a `--models` entry stands for, and the preprocessing that a user declares for it."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from feint.core.errors import FeintError, check_distinct, suggest
from feint.core.files import read_toml
from feint.core.user_code import names_code

WEIGHTS = (".safetensors", ".pth.tar", ".pth", ".pt", ".ckpt", ".bin")
PROGRAMS = (".pt2", ".ts", ".jit", ".torchscript")
FILES = (*WEIGHTS, *PROGRAMS, ".onnx", ".py")
RUN_CODE = ("module", "program")  # the kinds whose opening runs code
SURROGATE = "apr:"  # before a run folder
INTERPOLATIONS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # in the order of Pillow's codes
PREPROCESSING_KEYS = ("size", "crop", "interpolation", "scale", "mean", "std", "bgr")


@dataclass(frozen=True)
class UserModel:
    """A model, and how to feed it. It gets `(RGB in [0, 1] × scale − mean) / std`.

    What is left out is the publisher's, for timm, transformers and weight files. Other models get the whole image in
    [0, 1], at the size that their file was saved for, or else at 299 px.

    Args:
        model: A torch module, or anything that `--models` takes.
        name: Its name in reports and stamps.
        size: The side of its input in pixels, or its height and width.
        crop: The part of the shorter side that a central crop keeps, or False to squash the whole image.
        scale: 255 for a model that takes levels.
        mean: A number for each channel.
        std: A number for each channel.
        bgr: Whether blue comes first. `mean` and `std` are then in that order too.
        classes: The name of each class.
        interpolation: One of Pillow's filters, such as "bicubic".
        output: Which of several outputs holds the logits, by position from 0 or by name.
        weights: Where in a weights file the network's tensors are, such as "model_ema".
        live: Run the module itself and not a frozen copy, so that an attack follows its weights as they train.
    """

    model: Any
    name: str | None = None
    size: int | Sequence[int] | None = None
    crop: float | Literal[False] | None = None
    scale: float | None = None
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    bgr: bool | None = None
    classes: Sequence[str] | None = None
    interpolation: str | None = None
    output: int | str | None = None
    weights: str | None = None
    live: bool = False

    def __post_init__(self) -> None:
        for key, (rule, holds) in _RULES.items():
            if getattr(self, key) is not None and not holds(getattr(self, key)):
                raise FeintError(f"model {self.title}: {key} must be {rule}")

    @property
    def path(self) -> str | None:
        """The name or path that was given, or None for a live module."""
        return os.fspath(self.model) if isinstance(self.model, str | os.PathLike) else None

    @property
    def title(self) -> str:
        return str(self.name or (public_name(self.path) if self.path else type(self.model).__name__))

    @property
    def kind(self) -> str:
        """The key of its loader."""
        if self.path is None or names_code(self.path):
            return "module"
        text = self.path.lower()
        if text.startswith(SURROGATE):
            return "surrogate"
        if text.endswith(PROGRAMS) or (text.endswith(WEIGHTS) and _is_program(Path(self.path))):
            return "program"
        if text.endswith(WEIGHTS):
            return "timm"
        if text.endswith(".onnx") or Path(self.path).is_file():
            return "onnx"
        return "transformers" if "/" in text or _is_local(self.path) else "timm"

    @property
    def reference(self) -> str:
        """What a recipe calls it. A recipe runs no code and declares nothing, so for those it holds only the title."""
        plain = self == UserModel(self.model) and self.kind not in RUN_CODE
        return self.path if self.path and plain else self.title

    @property
    def declares_preprocessing(self) -> bool:
        return any(getattr(self, key) is not None for key in PREPROCESSING_KEYS)


def _number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _each(values: Any, holds: Any, *lengths: int) -> bool:
    return isinstance(values, list | tuple) and (not lengths or len(values) in lengths) and all(map(holds, values))


def _side(value: Any) -> bool:
    return type(value) is int and value > 0


_RULES: dict[str, tuple[str, Any]] = {
    "name": ("text", lambda value: isinstance(value, str)),
    "size": ("a whole number of pixels, or [height, width]", lambda value: _side(value) or _each(value, _side, 2)),
    "crop": ("above 0 and at most 1, or false", lambda value: value is False or (_number(value) and 0 < value <= 1)),
    "scale": ("above 0", lambda value: _number(value) and value > 0),
    "mean": ("a list of three numbers, or of one", lambda value: _each(value, _number, 1, 3)),
    "std": ("a list of three numbers above 0, or of one", lambda value: _each(value, _number, 1, 3) and min(value) > 0),
    "bgr": ("true or false", lambda value: isinstance(value, bool)),
    "classes": ("a list of names", lambda value: _each(value, lambda name: isinstance(name, str))),
    "interpolation": (f"one of {', '.join(INTERPOLATIONS)}", lambda value: value in INTERPOLATIONS),
    "output": ("a position from 0, or a name", lambda value: type(value) in (int, str)),
    "weights": ("text", lambda value: isinstance(value, str)),
}


def _is_program(path: Path) -> bool:
    """TorchScript and exported programs are often saved under the same endings as weights."""
    import zipfile

    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith(("/constants.pkl", "/archive_format")) for name in archive.namelist())


def _is_local(text: str) -> bool:
    """Whether it is a path, and not a hub's NAME or OWNER/NAME."""
    return not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.@-]*", text) or Path(text, "config.json").is_file()


def public_name(text: str) -> str:
    """A model's name as reports, stamps and cards give it. They travel, so they hold no folders."""
    if text.startswith(SURROGATE):
        return SURROGATE + Path(text.removeprefix(SURROGATE)).absolute().name
    if _is_local(text) or text.lower().endswith(FILES):
        return PureWindowsPath(os.path.abspath(text)).name  # noqa: PTH100 (it also resolves "..", and follows no link)
    return text


def may_run_code(text: str) -> bool:
    return text.lower().endswith(".toml") or declare(text).kind in RUN_CODE


def declare(spec: Any) -> UserModel:
    """`NAME@299` is short for the whole image at that size."""
    declared = spec if isinstance(spec, UserModel) else UserModel(spec)
    if not isinstance(spec, UserModel) and (declared.path or "").lower().endswith(".toml"):
        declared = _read(Path(spec))
    if declared.path is None:
        return declared
    if sized := re.fullmatch(r"(.+)@([0-9]+)", declared.path):
        model = sized[1].removeprefix("timm/")
        name = declared.name or f"{public_name(model)}@{sized[2]}"
        return replace(declared, model=model, name=name, size=int(sized[2]), crop=False, interpolation="bilinear")
    is_timm_name = declared.path.startswith("timm/") and not Path(declared.path).exists()
    return replace(declared, model=declared.path.removeprefix("timm/")) if is_timm_name else declared


def declare_all(specs: Iterable[Any]) -> list[UserModel]:
    models = [declare(spec) for spec in specs]
    check_distinct("model", [model.title for model in models])
    return models


def _read(path: Path) -> UserModel:
    table = read_toml(path)
    known = [field.name for field in fields(UserModel)]
    for key in table:
        if key not in known:
            raise FeintError(f"{path}: unknown key '{key}'; {suggest(key, known)}")
    model = table.get("model")
    if not isinstance(model, str):
        raise FeintError(f'{path}: name the model, as in model = "net.onnx" or model = "net.py:build"')
    beside = path.parent / model
    is_file = _is_local(model) or model.lower().endswith(FILES) or beside.exists()
    return UserModel(**{"name": path.stem, **table, "model": str(beside.absolute()) if is_file else model})
