"""The L∞ budget. Every attack's output goes through `enforce`."""

import numpy as np
from numpy.typing import NDArray

from .errors import FeintError
from .images import Pixels


def parse_eps(eps: float | str) -> int:
    """A whole number of levels from 0 to 255, however it was typed."""
    rule = f"eps is a whole number of levels from 0 to 255, not {eps}"
    try:
        levels = float(str(eps).removesuffix("/255"))
    except ValueError:
        raise FeintError(rule) from None
    if 0 < levels < 1 and "/" not in str(eps):
        raise FeintError(f"{rule}; did you mean {max(1, round(levels * 255))}?")
    if not (0 <= levels <= 255 and levels.is_integer()):
        raise FeintError(rule)
    return int(levels)


def enforce(clean: Pixels, candidate: NDArray[np.number], eps: int) -> Pixels:
    """Round `candidate` (in levels), and clip it to ±eps around `clean` and to 0..255."""
    low, high = clean - clean.clip(0, eps), clean + (255 - clean).clip(0, eps)
    return np.rint(candidate).clip(0, 255).astype(np.uint8).clip(low, high)


def distances(first: Pixels, second: Pixels) -> Pixels:
    """In levels, for each value."""
    return np.maximum(first, second) - np.minimum(first, second)
