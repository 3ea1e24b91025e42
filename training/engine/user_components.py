"""The user's own code. A recipe only names it, so that opening a recipe runs nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch

from feint.core.errors import FeintError
from feint.core.user_code import load_object
from feint.models.declaration import UserModel, declare
from feint.models.network_file import Provenance
from feint.models.registry import load_model
from feint.models.torch_model import TorchModel
from feint.training.apr.surrogates import SurrogateModel
from feint.training.generator.losses import LossFunction


@dataclass(frozen=True)
class UserComponents:
    models: Mapping[str, UserModel] = field(default_factory=dict)
    losses: Mapping[str, LossFunction] = field(default_factory=dict)

    def load_sources(
        self, names: Sequence[str], size: int | None, device: torch.device, dtype: torch.dtype
    ) -> tuple[list[TorchModel], Provenance]:
        """The user's models and the hubs', and what the card says of them. With a `size`, they see whole images."""
        models = [_load(self.models.get(name) or declare(name), device, dtype) for name in names]
        for model in models:
            if size:
                model.see_whole_images(size)
            if device.type == "cpu" and dtype == torch.bfloat16:  # there the fused kernel takes twice as long
                model.unfuse_attention()
        return models, {
            "sources": [model.name for model in models],
            "weights": [model.weights_digest for model in models],
            "preprocessing": [model.preprocessing.to_json() for model in models],
            "own_sources": any(model.own for model in models),
        }


def _load(declared: UserModel, device: torch.device, dtype: torch.dtype) -> TorchModel:
    if declared.kind != "surrogate":
        return load_model(declared, device, dtype)
    model = SurrogateModel(declared)
    model.place(device, dtype)
    return model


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
