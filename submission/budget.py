"""The L∞ budget. Every attack's output goes through `enforce`."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .errors import FeintError
from .images import Pixels

BAND_PIXELS = 1 << 17  # a large image is finished in bands that fit the processor's cache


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
    reach = np.full_like(clean, eps)  # numpy compares bytes much faster with an array than with a number
    low, high = clean - np.minimum(clean, reach), clean + np.minimum(255 - clean, reach)
    return np.minimum(np.maximum(candidate.round().clip(0, 255).astype(np.uint8), low), high)


def add_direction(pixels: Pixels, direction: NDArray[np.float32], eps: int) -> Pixels:
    """Add a perturbation in units of eps. Victims resize their input, so it is stretched to the image's size."""
    if direction.shape == pixels.shape:
        return enforce(pixels, pixels + direction * eps, eps)
    height, width = pixels.shape[:2]
    coded = Image.fromarray(np.rint(128 + 127 * direction.clip(-1, 1)).astype(np.uint8))
    stretched = np.asarray(coded.resize((width, height), Image.Resampling.BICUBIC))
    result = np.empty(pixels.shape, np.uint8)
    rows = max(1, BAND_PIXELS // width)
    for top in range(0, height, rows):
        band = slice(top, top + rows)
        change = ((stretched[band].astype(np.int16) - 128) * eps + 63) // 127  # rounded, and faster than floats
        result[band] = enforce(pixels[band], pixels[band] + change, eps)
    return result


def distances(first: Pixels, second: Pixels) -> Pixels:
    """In levels, for each value."""
    return np.maximum(first, second) - np.minimum(first, second)
