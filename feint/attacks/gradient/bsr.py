"""Block shuffle and rotation (Wang et al., 2024, arXiv 2308.10299), as its authors' code draws it."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from .fgsm import GREY, MIFGSM

BLOCKS = 2
ANGLE_SPREAD = 0.2  # radians


def shuffle_and_rotate(image: Tensor, rng: np.random.Generator, copies: int) -> Tensor:
    """Cut into 2×2 blocks at random, shuffle their rows and columns, and turn each block.

    All of it is worked into one sampling grid, so that the copies cost a single kernel.
    """
    height, width = image.shape[2:]
    rows, columns = (
        torch.from_numpy(np.stack([_shuffled(length, rng) for _ in range(copies)], 1)).to(image)
        for length in (height, width)
    )
    (y, y_centre, y_reach, row), (x, x_centre, x_reach, column) = rows[..., None], columns[:, :, None]
    angles = torch.from_numpy(_truncated_normal(rng, (copies, BLOCKS**2)) * ANGLE_SPREAD).to(image)
    block = (row * BLOCKS + column).long().flatten(1)
    cos, sin = (each.gather(1, block).view(copies, height, width) for each in (angles.cos(), angles.sin()))
    x, y = x * cos - y * sin, x * sin + y * cos
    inside = (x.abs() <= x_reach) & (y.abs() <= y_reach)
    grid = torch.stack([(x + x_centre) * (2 / width) - 1, (y + y_centre) * (2 / height) - 1], 3)
    sampled = F.grid_sample(image.expand(copies, -1, -1, -1), grid, padding_mode="border", align_corners=False)
    return torch.where(inside[:, None], sampled, GREY)


def _shuffled(length: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """For each pixel along a side: its offset from its block's centre, that centre, half the block, and its number."""
    shares = rng.random(BLOCKS).cumsum()
    edges = np.rint(np.append(0, shares) / shares[-1] * length)
    parts = []
    for block in rng.permutation(BLOCKS):
        centre, reach = (edges[block] + edges[block + 1]) / 2, (edges[block + 1] - edges[block]) / 2
        parts.append(np.stack(np.broadcast_arrays(np.arange(0.5 - reach, reach), centre, reach, block)))
    return np.hstack(parts)


def _truncated_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Values beyond two standard deviations are drawn again."""
    values = rng.standard_normal(shape)
    while (far := np.abs(values) > 2).any():
        values[far] = rng.standard_normal(far.sum())
    return values


class BSR(MIFGSM):
    name, transform, copies = "bsr", staticmethod(shuffle_and_rotate), 20
