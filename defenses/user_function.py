"""A user's own defence: a live function, or `FILE.py:NAME`."""

import inspect
from pathlib import Path
from typing import Any

import numpy as np

from feint.core.errors import FeintError, cause
from feint.core.user_code import load_object
from feint.data.images import Pixels

from .base import Step


def user_step(spec: Any) -> Step:
    function, file = (load_object(spec), Path(spec.rpartition(":")[0])) if isinstance(spec, str) else (spec, None)
    name = Path(spec).name if file else getattr(spec, "__name__", type(spec).__name__)
    if not callable(function):
        raise FeintError(f"defence {name} is not a function")
    try:
        takes_rng = "rng" in inspect.signature(function).parameters
    except ValueError:  # a compiled function
        takes_rng = False

    def checked(pixels: Pixels, rng: np.random.Generator) -> Pixels:
        try:
            result = np.asarray(function(pixels.copy(), **({"rng": rng} if takes_rng else {})))
        except Exception as error:
            raise FeintError(f"defence {name} failed: {type(error).__name__}: {cause(error)}") from error
        if result.dtype != np.uint8 or result.ndim != 3 or result.shape[2] != 3 or not result.size:
            raise FeintError(f"defence {name} must return H×W×3 uint8, not {result.shape} {result.dtype}")
        return result

    return Step(name, checked, file=file)
