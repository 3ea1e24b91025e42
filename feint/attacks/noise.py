"""Random noise that spends the whole budget: the control that any attack must beat."""

from feint.core.seeding import rng_for
from feint.data.budget import add_sign_noise, is_grey

from .base import Attack, Candidate, Example


class SignNoise(Attack):
    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.identity = {"attack": "noise", "sources": [], "seed": seed}

    def propose(self, example: Example, eps: int) -> Candidate:
        pixels = example.pixels
        return add_sign_noise(pixels, rng_for(self.seed, pixels), eps, 1 if is_grey(pixels) else 3)
