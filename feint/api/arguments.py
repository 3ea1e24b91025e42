"""The forms that the API's arguments take."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from feint.core.errors import FeintError
from feint.models.declaration import UserModel, declare

PathLike = str | os.PathLike[str]


def as_list(value: Any) -> list[Any]:
    """One thing, a list of things, or names with commas between them."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, list | tuple | range) else [value]


def as_path(value: Any, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise FeintError(f"{name} must be a path, not {type(value).__name__}")
    return Path(value)


def optional_path(value: Any, name: str) -> Path | None:
    return None if value is None else as_path(value, name)


def unsized(models: Iterable[Any]) -> list[UserModel]:
    return [each for each in map(declare, models) if each.kind == "module" and not each.size]


def sized_for(models: Any, tensor_sizes: set[tuple[int, int]]) -> list[UserModel]:
    """A module that declares no size gets tensors at their own, as it does in its owner's code."""
    declared = [declare(spec) for spec in as_list(models)]
    if (modules := unsized(declared)) and len(tensor_sizes) > 1:
        raise FeintError(f"the tensors differ in size, so give {modules[0].title} as feint.UserModel(model, size=...)")
    return [replace(each, size=min(tensor_sizes, default=None)) if each in modules else each for each in declared]
