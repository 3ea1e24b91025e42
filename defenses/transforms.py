"""The input defences: functions from an image, random numbers and one parameter to an image."""

import io

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from feint.data.budget import add_sign_noise
from feint.data.images import SIDE, Pixels, resize

PADDED_SIDE = 331


def _levels(values: NDArray[np.floating]) -> Pixels:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def resize_down_and_up(pixels: Pixels, rng: Generator, smallest: int) -> Pixels:
    """The ATN paper's 299 → 399 → 199 → 299."""
    values = resize(pixels, SIDE, SIDE).astype(np.float32)
    for side in (399, smallest, SIDE):
        values = _stretch(_stretch(values, side, axis=0), side, axis=1)
    return _levels(values)


def _stretch(values: NDArray[np.float32], length: int, axis: int) -> NDArray[np.float32]:
    """Bilinear, without the antialiasing that Pillow always adds."""
    last = values.shape[axis] - 1
    source = ((np.arange(length) + 0.5) * (last + 1) / length - 0.5).clip(0, last)
    before = source.astype(int)
    low, high = values.take(before, axis), values.take(np.minimum(before + 1, last), axis)
    return low + (high - low) * (source - before).astype(np.float32).reshape(-1, *[1] * (2 - axis))


def gaussian_noise(pixels: Pixels, rng: Generator, sigma: float) -> Pixels:
    return _levels(pixels + sigma * rng.standard_normal(pixels.shape, np.float32))


def sign_noise(pixels: Pixels, rng: Generator, levels: int) -> Pixels:
    return add_sign_noise(pixels, rng, levels)


def random_pad(pixels: Pixels, rng: Generator, draws: int) -> Pixels:
    """One draw: a nearest resize to 310..330, a random place on a grey 331 px square, and a random flip."""
    side = int(rng.integers(310, PADDED_SIDE))
    left, top = rng.integers(0, PADDED_SIDE - side + 1, 2).tolist()
    canvas = Image.new("RGB", (PADDED_SIDE, PADDED_SIDE), (128, 128, 128))
    image = Image.fromarray(resize(pixels, SIDE, SIDE))
    canvas.paste(image.resize((side, side), Image.Resampling.NEAREST), (left, top))
    return np.asarray(canvas.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else canvas)


def jpeg(pixels: Pixels, rng: Generator, quality: int) -> Pixels:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def bit_depth(pixels: Pixels, rng: Generator, bits: int) -> Pixels:
    step = 255 / (2**bits - 1)
    return _levels(np.rint(np.arange(256) / step) * step)[pixels]


def _pad(pixels: Pixels, window: int) -> Pixels:
    margins = (window // 2, (window - 1) // 2)
    return np.pad(pixels, (margins, margins, (0, 0)), "symmetric")


def median(pixels: Pixels, rng: Generator, window: int) -> Pixels:
    """In an even window it takes the upper of the two middle values, as feature squeezing does."""
    windows = sliding_window_view(_pad(pixels, window), (window, window), (0, 1))
    middle = window**2 // 2
    return np.stack([np.partition(row.reshape(-1, 3, window**2), middle)[..., middle] for row in windows])


def blur_weights(sigma: float) -> NDArray[np.float32]:
    weights = np.exp(-(np.arange(-3, 4, dtype=np.float32) ** 2) / (2 * sigma**2))
    return np.asarray(weights / weights.sum())


def blur(pixels: Pixels, rng: Generator, sigma: float) -> Pixels:
    """A 7×7 Gaussian."""
    values = _pad(pixels, 7).astype(np.float32)
    for axis in (0, 1):
        values = np.einsum("...k,k", sliding_window_view(values, 7, axis), blur_weights(sigma))
    return _levels(values)
