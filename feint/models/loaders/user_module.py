"""A user's torch module: a live one, or one that `FILE.py:NAME` builds."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from feint.core.errors import FeintError, cause
from feint.core.user_code import load_object
from feint.models.classifier import are_probabilities, choose_output
from feint.models.declaration import UserModel
from feint.models.preprocessing import Preprocessing
from feint.models.torch_model import TorchModel, weights_digest


class UserModule(TorchModel):
    """`network` is in evaluation mode. One that fails on three channels is tried on one."""

    def __init__(self, declared: UserModel, network: nn.Module, published: Preprocessing) -> None:
        super().__init__(declared, network, published, "module")
        self.ends_in_softmax = False
        try:
            outputs = self._outputs(self.normalise(self.example()))
        except FeintError as error:
            self.preprocessing, outputs = replace(self.preprocessing, grey=True), {}
            with suppress(FeintError):
                outputs = self._outputs(self.normalise(self.example()))
            if not outputs:
                raise error
        self.output = choose_output(declared, {key: tensor.shape for key, tensor in outputs.items()})
        scores = outputs[self.output].detach()
        self.ends_in_softmax = scores.ndim == 2 and are_probabilities(scores.float().numpy())

    def run(self, inputs: Tensor) -> tuple[Tensor | None, Tensor]:
        """The last watched layer, or else the logits, stand in for the features."""
        scores = self._outputs(inputs)[self.output]
        scores = scores.flatten(1) if scores.shape[2:] == (1, 1) else scores
        logits = (scores + torch.finfo(scores.dtype).tiny).log() if self.ends_in_softmax else scores
        return logits, self.seen[-1] if self.seen else logits

    def _outputs(self, inputs: Tensor) -> dict[Any, Tensor]:
        try:
            result = self.network(inputs)
        except Exception as error:
            hint = "it was given {}×{} images, so declare its size if that is wrong".format(*inputs.shape[2:])
            raise FeintError(f"model {self.name} failed: {cause(error)}; {hint}") from error
        if isinstance(getattr(result, "logits", None), Tensor) and self.declared.output is None:
            result = result.logits
        parts = result if isinstance(result, tuple | list) else [result]
        named = result if isinstance(result, Mapping) else dict(enumerate(parts))
        if not (tensors := {key: value for key, value in named.items() if isinstance(value, Tensor)}):
            raise FeintError(f"model {self.name} must return a tensor of logits, not {type(result).__name__}")
        return tensors


class _Live(nn.Module):
    """Runs the caller's module in evaluation mode, where it is, and leaves it as it was."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.held = [module]  # in a list, so that it is never frozen or moved with this one

    def forward(self, images: Tensor) -> Any:
        (module,) = self.held
        modes = [(each, each.training) for each in module.modules()]
        try:
            result = module.eval()(images.to(next(module.parameters(), images)))
        finally:
            for each, mode in modes:
                each.training = mode
        return tree_map_only(Tensor, lambda tensor: tensor.to(images), result)


def load(declared: UserModel) -> TorchModel:
    found = declared.model
    if declared.path:
        found = load_object(declared.path, lambda thing: thing if isinstance(thing, nn.Module) else thing())
    if not isinstance(found, nn.Module):
        raise FeintError(f"model {declared.title} is not a torch module, a model's name or a path")
    if declared.live:
        model = UserModule(declared, _Live(found), Preprocessing())
        model.weights_digest = weights_digest(found)
        return model
    return UserModule(declared, deepcopy(found).cpu().float().eval(), Preprocessing())  # the caller's stays as it is
