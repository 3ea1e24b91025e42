"""The user's own code. A recipe only names it, so that opening a recipe runs nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ..defenses.user_code import load_object
from ..defenses.user_model import UserModel
from ..submission.errors import FeintError
from .losses import LossFunction
from .model import Model
from .zoo import load_model


@dataclass(frozen=True)
class Supplied:
    models: Mapping[str, UserModel] = field(default_factory=dict)
    losses: Mapping[str, LossFunction] = field(default_factory=dict)

    def load_sources(
        self, names: Sequence[str], device: torch.device, dtype: torch.dtype
    ) -> tuple[list[Model], dict[str, Any]]:
        """The user's models and the zoo's, and what the card says of them."""
        models = [load_model(self.models.get(name, name), device, dtype) for name in names]
        if device.type == "cpu" and dtype == torch.bfloat16:  # there the fused kernel takes twice as long
            for model in models:
                model.unfuse_attention()
        return models, {"weights": [model.weights_digest for model in models], "own_sources": bool(self.models)}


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
