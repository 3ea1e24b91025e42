"""Random noise that spends the whole budget: the control that any attack must beat."""

import numpy as np

from .attack import Attack
from .budget import enforce
from .images import Pixels
from .seeding import rng_for


def add_sign_noise(pixels: Pixels, rng: np.random.Generator, levels: int) -> Pixels:
    signs = 2 * rng.integers(0, 2, pixels.shape, np.int16) - 1
    return enforce(pixels, pixels + signs * levels, levels)


class SignNoise(Attack):
    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.identity = {"attack": "noise", "sources": [], "seed": seed}

    def __call__(self, pixels: Pixels, eps: int) -> Pixels:
        return add_sign_noise(pixels, rng_for(self.seed, pixels.tobytes()), eps)
