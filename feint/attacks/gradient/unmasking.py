"""Gradients through a model that rounds, which would otherwise be zero."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

STAIRCASES = {"round", "floor", "ceil", "trunc"}


class StraightThroughRounding(TorchFunctionMode):
    """While it is active, rounding passes its gradient on unchanged (Athalye et al., 2018, arXiv 1802.00420)."""

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "").partition(".")[0]
        if name.removesuffix("_") not in STAIRCASES or not (
            args and isinstance(args[0], Tensor) and args[0].requires_grad
        ):
            return function(*args, **kwargs or {})
        smooth, *rest = args
        jump = function(smooth.detach().clone(), *rest, **kwargs or {}) - smooth.detach()
        return smooth.add_(jump) if name.endswith("_") else smooth + jump
