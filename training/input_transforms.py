"""The random views of an image that DI-FGSM and BSR take their gradients on."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ..submission.images import SIDE
from .model import resample

BLOCKS = 3
MOST_ROTATION = math.radians(24)


def unchanged(image: Tensor, rng: np.random.Generator, copies: int) -> Tensor:
    return image


def shrink_and_pad(image: Tensor, rng: np.random.Generator, copies: int) -> Tensor:
    """Input diversity (Xie et al., 2019): a nearest resize to 90..100%, at a random place on black."""
    side = int(rng.integers(int(0.9 * SIDE), SIDE))
    left, top = rng.integers(0, SIDE - side + 1, 2).tolist()
    small = F.interpolate(resample(image, SIDE), (side, side), mode="nearest")
    return F.pad(small, (left, SIDE - side - left, top, SIDE - side - top))


def shuffle_and_rotate(image: Tensor, rng: np.random.Generator, copies: int) -> Tensor:
    """BSR (Wang et al., 2024): shuffle strips, rotate each, and shuffle the blocks within it.

    All three are worked into one sampling grid, so that the copies cost a single kernel.
    """
    layouts = [_layout(rng) for _ in range(copies)]
    rows, columns = (torch.from_numpy(np.stack(part)).to(image) for part in zip(*layouts, strict=True))
    y, centre, reach, angle, strip = rows[..., None].unbind(1)
    x = columns.gather(1, strip.long().expand(-1, -1, SIDE)) - SIDE / 2
    x, y = x * angle.cos() - (y - centre) * angle.sin(), x * angle.sin() + (y - centre) * angle.cos()
    y = torch.where(y.abs() <= reach, y + centre - SIDE / 2, SIDE)  # what turns in from outside the strip is black
    grid = torch.stack([x, y], 3) * (2 / SIDE)
    upright = torch.from_numpy(rng.random(copies) < 0.5).to(image.device).view(-1, 1, 1, 1)
    grid = torch.where(upright, grid.transpose(1, 2).flip(3), grid)
    return F.grid_sample(resample(image, SIDE).expand(copies, -1, -1, -1), grid, align_corners=False)


def _layout(rng: np.random.Generator) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each output row, where it comes from and how its strip lies. For each strip, its columns' order."""
    rows = []
    for index, strip in enumerate(_shuffled_pieces(rng)):
        facts = strip.mean(), len(strip) / 2, rng.uniform(-MOST_ROTATION, MOST_ROTATION), index
        rows.append(np.stack(np.broadcast_arrays(strip, *facts)))
    return np.hstack(rows), np.stack([np.concatenate(_shuffled_pieces(rng)) for _ in range(BLOCKS)])


def _shuffled_pieces(rng: np.random.Generator) -> list[NDArray[np.float64]]:
    """The pixel centres along one side, cut into pieces of up to twice each other's length."""
    ends = rng.uniform(1, 2, BLOCKS).cumsum()
    pieces = np.split(np.arange(SIDE) + 0.5, np.rint(ends[:-1] / ends[-1] * SIDE).astype(int))
    return [pieces[index] for index in rng.permutation(BLOCKS)]
