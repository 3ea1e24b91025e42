"""Images as tensors, and the differentiable twin of `Preprocessing.resize_and_crop`."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from feint.data.images import Pixels

from .preprocessing import Axis, Preprocessing

COLUMNS_AT_ONCE = 1024


def to_unit(batch: Tensor) -> Tensor:
    """A uint8 batch with its channels last, as RGB in [0, 1]."""
    return batch.permute(0, 3, 1, 2) / 255


def to_tensor(images: Sequence[Pixels], device: torch.device) -> Tensor:
    """Images of one size as a batch in [0, 1]."""
    return to_unit(torch.from_numpy(np.stack(images)).to(device))


def resample(images: Tensor, side: int) -> Tensor:
    """An antialiased bilinear resize to a square."""
    if images.shape[-2:] == (side, side):
        return images
    return F.interpolate(images, (side, side), mode="bilinear", antialias=True)


def resize_and_crop(images: Tensor, preprocessing: Preprocessing) -> Tensor:
    """Two matrix products with Pillow's own weights. They follow any filter, and are faster than `interpolate`."""
    if images.shape[2:] == preprocessing.size == (preprocessing.box or preprocessing.size):
        return images
    (rows, columns), (down, across) = _resize_plan(preprocessing, *images.shape[2:], images.device)
    # Pillow clips after each pass too.
    images = (down @ (images[:, :, rows.source, columns.source] @ across.T).clamp(0, 1)).clamp(0, 1)
    if images.shape[2:] == preprocessing.size:
        return images
    padded = torch.stack([images.new_full((len(images), *preprocessing.size), v / 255) for v in preprocessing.fill], 1)
    padded[:, :, rows.placed, columns.placed] = images
    return padded


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # the weights also serve later calls that need a gradient
def _resize_plan(
    preprocessing: Preprocessing, height: int, width: int, device: torch.device
) -> tuple[tuple[Axis, Axis], list[Tensor]]:
    axes = preprocessing.axes(height, width)
    return axes, [torch.from_numpy(_weights(axis, preprocessing.resampling)).to(device) for axis in axes]


def _weights(axis: Axis, resampling: Image.Resampling) -> np.ndarray:
    """What each input pixel gives to each output pixel: the resized identity matrix."""
    length = axis.source.stop - axis.source.start
    starts = range(0, length, COLUMNS_AT_ONCE)
    parts = (Image.fromarray(np.eye(length, min(COLUMNS_AT_ONCE, length - k), -k, np.float32)) for k in starts)
    return np.hstack([np.asarray(part.resize((part.width, axis.resized), resampling))[axis.kept] for part in parts])
