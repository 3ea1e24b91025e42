"""A user's torch module: a live one, or one that `FILE.py:NAME` builds."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from feint.core.errors import FeintError
from feint.core.user_code import load_object
from feint.models.classifier import are_probabilities, choose_output, failure, row_shape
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
        self.ends_in_softmax = scores.ndim > 1 and are_probabilities(scores.flatten(1).float().numpy())

    def run(self, inputs: Tensor) -> tuple[Tensor | None, Tensor]:
        """The last watched layer, or else the logits, stand in for the features."""
        with _SoftmaxWatch() if self.ends_in_softmax else nullcontext() as watch:
            scores = self._outputs(inputs)[self.output]
        logits = watch.logarithm(scores) if watch else scores
        logits = logits.reshape(row_shape(logits.shape))
        return logits, self.seen[-1] if self.seen else logits

    def _outputs(self, inputs: Tensor) -> dict[Any, Tensor]:
        try:
            result = self.network(inputs)
        except Exception as error:
            raise failure(self.name, inputs.shape[2:], error) from error
        if isinstance(getattr(result, "logits", None), Tensor) and self.declared.output is None:
            result = result.logits
        if not (tensors := dict(_tensors([result] if isinstance(result, Tensor) else result))):
            raise FeintError(f"model {self.name} must return a tensor of logits, not {type(result).__name__}")
        return tensors


def _tensors(result: Any) -> Iterator[tuple[Any, Tensor]]:
    """By position or name, with dots between the levels of a nested result."""
    parts = result if isinstance(result, tuple | list) else ()
    for key, value in result.items() if isinstance(result, Mapping) else enumerate(parts):
        if isinstance(value, Tensor):
            yield key, value
        yield from ((f"{key}.{inner}", tensor) for inner, tensor in _tensors(value))


class _SoftmaxWatch(TorchFunctionMode):
    """Keeps what went into the last softmax, whose result underflows and then gives no gradient."""

    logits: Tensor | None = None

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__name__", "") == "softmax" and args:
            self.logits = args[0]
        return function(*args, **kwargs or {})

    def logarithm(self, shares: Tensor) -> Tensor:
        if self.logits is not None and self.logits.shape == shares.shape:
            exact = self.logits.to(shares).log_softmax(1)
            if torch.allclose(exact.exp(), shares, atol=1e-5):
                return exact
        return (shares + torch.finfo(shares.dtype).tiny).log()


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
