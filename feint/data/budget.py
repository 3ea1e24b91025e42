"""The L∞ budget, and spending it on an image of any size."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from feint.core.errors import FeintError

from .images import Pixels, blocks, resize

DEFAULT_EPS = 16
BICUBIC = Image.Resampling.BICUBIC


def parse_eps(eps: float | str) -> int:
    """A whole number of levels from 0 to 255, however it was typed."""
    rule = f"eps is a whole number of levels from 0 to 255, not {eps}"
    try:
        levels = float(str(eps).removesuffix("/255"))
    except ValueError:
        raise FeintError(rule) from None
    if 0 < levels < 1 and "/" not in str(eps):
        meant = round(levels * 255)
        raise FeintError(f"{rule}; did you mean {max(1, meant)}?" if meant <= 32 else f"{rule}; the smallest is 1")
    if not (0 <= levels <= 255 and levels.is_integer()):
        raise FeintError(rule)
    return int(levels)


def bands(*arrays: NDArray[np.number]) -> Iterator[list[NDArray]]:
    """The same part of each array in turn, small enough for the processor's cache."""
    return ([array[block] for array in arrays] for block in blocks(*arrays[0].shape[:2]))


def project(clean: Pixels, candidate: NDArray[np.number], eps: int) -> Pixels:
    """Round `candidate` (in levels), and clip it to ±eps around `clean` and to 0..255."""
    result = np.empty(clean.shape, np.uint8)
    for before, after, into in bands(clean, candidate, result):
        reach = np.full_like(before, eps)  # numpy compares bytes much faster with an array than with a number
        low, high = before - np.minimum(before, reach), before + np.minimum(255 - before, reach)
        levels = after if after.dtype == np.uint8 else after.round().clip(0, 255).astype(np.uint8)
        np.minimum(np.maximum(levels, low), high, out=into)
    return result


def distances(first: Pixels, second: Pixels) -> Iterator[Pixels]:
    """In levels, for each value, band by band."""
    return (np.maximum(ours, theirs) - np.minimum(ours, theirs) for ours, theirs in bands(first, second))


def linf(first: Pixels, second: Pixels) -> int:
    return max(int(band.max()) for band in distances(first, second))


def is_grey(pixels: Pixels) -> bool:
    """Such an image gets one change for all channels, which a model that turns it grey again cannot average away."""
    return all(
        (band[..., :2] == band[..., 1:]).all() for each in (pixels[::16, ::16], pixels) for (band,) in bands(each)
    )


def add_direction(pixels: Pixels, direction: NDArray[np.float32], eps: int) -> NDArray[np.number]:
    """Add a perturbation in units of eps. Victims resize their input, so it is stretched to the image's size."""
    height, width = pixels.shape[:2]
    grey = is_grey(pixels)
    if direction.shape == pixels.shape and not grey:
        return pixels + direction * eps
    coded = np.rint(128 + 127 * direction.clip(-1, 1)).astype(np.uint8)
    if grey or height < coded.shape[0] or width < coded.shape[1]:
        # Averaging, over channels or pixels, would leave much of the budget unspent.
        coded = np.asarray(Image.fromarray(coded).convert("L")) if grey else coded
        coded = resize(coded, min(width, coded.shape[1]), min(height, coded.shape[0]), BICUBIC)
        coded = np.where(coded >= 128, np.uint8(255), np.uint8(1))
    result = np.empty(pixels.shape, np.uint8)
    for before, code, into in bands(pixels, np.atleast_3d(resize(coded, width, height, BICUBIC)), result):
        change = ((code.astype(np.int16) - 128) * eps + 63) // 127  # rounded, and faster than floats
        into[:] = (before + change).clip(0, 255)
    return result


def add_sign_noise(pixels: Pixels, rng: np.random.Generator, levels: int, channels: int = 3) -> Pixels:
    result = np.empty(pixels.shape, np.uint8)
    for before, into in bands(pixels, result):
        signs = 2 * rng.integers(0, 2, (*before.shape[:2], channels), np.int16) - 1
        into[:] = (before + signs * levels).clip(0, 255)
    return result
