"""Random noise that spends the whole budget: the control that any attack must beat."""

import numpy as np

from .attack import Attack, Candidate, Example
from .budget import bands, is_grey
from .images import Pixels
from .seeding import rng_for


def add_sign_noise(pixels: Pixels, rng: np.random.Generator, levels: int, channels: int = 3) -> Pixels:
    result = np.empty(pixels.shape, np.uint8)
    for before, into in bands(pixels, result):
        signs = 2 * rng.integers(0, 2, (*before.shape[:2], channels), np.int16) - 1
        into[:] = (before + signs * levels).clip(0, 255)
    return result


class SignNoise(Attack):
    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.identity = {"attack": "noise", "sources": [], "seed": seed}

    def propose(self, example: Example, eps: int) -> Candidate:
        pixels = example.pixels
        return add_sign_noise(pixels, rng_for(self.seed, pixels), eps, 1 if is_grey(pixels) else 3)
