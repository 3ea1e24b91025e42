"""Input diversity (Xie et al., 2019, arXiv 1803.06978), as its authors' code draws it."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from .fgsm import GREY, MIFGSM

DIVERSITY, ENLARGED = 0.5, 330 / 299


def resize_and_pad(image: Tensor, rng: np.random.Generator, copies: int) -> Tensor:
    """Half the time, a nearest resize to a random place on a larger square.

    The authors' networks take that square. Here it is brought back to the model's size, since many take no other.
    """
    if rng.random() >= DIVERSITY:
        return image
    zoom, (height, width) = rng.uniform(1, ENLARGED), image.shape[2:]
    enlarged = F.interpolate(image, (int(height * zoom), int(width * zoom)))
    spare = round(width * ENLARGED) - enlarged.shape[3], round(height * ENLARGED) - enlarged.shape[2]
    before = [int(rng.random() * (each + 1)) for each in spare]
    padded = F.pad(enlarged, (before[0], spare[0] - before[0], before[1], spare[1] - before[1]), value=GREY)
    return F.interpolate(padded, (height, width))


class DIFGSM(MIFGSM):
    name, transform = "di-fgsm", staticmethod(resize_and_pad)
