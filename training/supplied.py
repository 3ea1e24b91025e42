"""The user's own code. A recipe only names it, so that opening a recipe runs nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..defenses.user_code import load_object
from ..defenses.user_model import UserModel
from ..submission.errors import FeintError
from .losses import LossFunction


@dataclass(frozen=True)
class Supplied:
    models: Mapping[str, UserModel] = field(default_factory=dict)
    losses: Mapping[str, LossFunction] = field(default_factory=dict)


def named_losses(specs: list[str | LossFunction]) -> dict[str, LossFunction]:
    """Functions, or `FILE.py:NAME`."""
    found: dict[str, LossFunction] = {}
    for spec in specs:
        function = load_object(spec) if isinstance(spec, str) else spec
        name = spec.rpartition(":")[2] if isinstance(spec, str) else getattr(spec, "__name__", type(spec).__name__)
        if not callable(function):
            raise FeintError(f"the loss {name} is not a function")
        if name in found:
            raise FeintError(f"two losses are named {name}; rename one")
        found[name] = function
    return found
