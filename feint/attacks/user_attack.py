"""A user's own attack: a function, or `FILE.py:NAME`."""

import inspect
from typing import Any

import numpy as np

from feint.core.errors import FeintError, cause
from feint.core.seeding import rng_for
from feint.core.user_code import load_object
from feint.models.declaration import public_name

from .base import Attack, Candidate, Example


class UserAttack(Attack):
    """Calls `function(pixels, eps)` for each image, with `rng` too if it has such a parameter."""

    threaded = False  # a user's function may not be safe in threads

    def __init__(self, function: Any, seed: int = 0) -> None:
        named = isinstance(function, str)
        self.function, self.seed = load_object(function) if named else function, seed
        self.name = public_name(function) if named else getattr(function, "__name__", type(function).__name__)
        if not callable(self.function):
            raise FeintError(
                f"method must be a name, a function or what load_attack returned, not {type(self.function).__name__}"
            )
        self.takes_rng = "rng" in inspect.signature(self.function).parameters
        self.identity = {"attack": self.name, "own_code": True, "seed": seed}

    def propose(self, example: Example, eps: int) -> Candidate:
        options = {"rng": rng_for(self.seed, example.pixels)} if self.takes_rng else {}
        try:
            result = np.asarray(self.function(example.pixels.copy(), eps, **options))
        except Exception as error:
            raise FeintError(f"attack {self.name} failed: {type(error).__name__}: {cause(error)}") from error
        if result.shape != example.pixels.shape or result.dtype.kind not in "uif" or not np.isfinite(result).all():
            raise FeintError(
                f"attack {self.name} must return finite levels in its image's shape {example.pixels.shape}, "
                f"not {result.dtype} of shape {result.shape}"
            )
        if result.dtype.kind == "f" and result.max() <= 1 < int(example.pixels.max()) - eps:
            raise FeintError(f"attack {self.name} must return levels from 0 to 255, not values from 0 to 1")
        return result
