"""Work at an image's full size. Channels come last, where ONNX Runtime's int8 kernels need no copy of it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BLOCK = 8  # pixels along a block whose mean is not counted as detail


def padded_pixels(images: Tensor, padding: int) -> Tensor:
    """N×3×H×W in and N×H×W×3 out, with the last row and column repeated."""
    return F.pad(images, (0, padding, 0, padding), mode="replicate").permute(0, 2, 3, 1)


def detail_of(pixels: Tensor) -> Tensor:
    """The texture of square images: what is left when the blocks' means, stretched bilinearly, are taken away."""
    side = pixels.shape[1]
    blocks = side // BLOCK
    rows = pixels.reshape(-1, BLOCK, 3 * side).mean(1)
    means = rows.view(-1, blocks, BLOCK, 3).mean(2)
    centres = ((torch.arange(side, device=pixels.device) + 0.5) / BLOCK - 0.5).clamp(0, blocks - 1)
    stretch = (1 - (centres[:, None] - torch.arange(blocks, device=pixels.device)).abs()).clamp(min=0)
    with torch.autocast(pixels.device.type, enabled=False):  # bfloat16 would be a level off
        return pixels - (stretch @ (stretch @ means).view(-1, blocks, 3 * side)).view(-1, side, side, 3)


def to_cells(pixels: Tensor, cell: int) -> Tensor:
    """Each `cell`×`cell` square becomes one pixel's channels."""
    side, depth = pixels.shape[1] // cell, pixels.shape[3]
    return pixels.reshape(-1, cell, side, cell * depth).transpose(1, 2).reshape(-1, side, side, cell * cell * depth)


def from_cells(cells: Tensor, cell: int) -> Tensor:
    side, depth = cells.shape[1], cells.shape[3] // cell**2
    return cells.reshape(-1, side, cell, cell * depth).transpose(1, 2).reshape(-1, side * cell, side * cell, depth)


def draw_cells(conv: nn.Conv2d, features: Tensor, cell: int) -> Tensor:
    """What `conv` puts out, as cells. Its kernels are stored in the order that `pixel_shuffle` reads."""
    assert conv.bias is not None
    weight, bias = (each.unflatten(0, (-1, cell**2)).transpose(0, 1).flatten(0, 1) for each in (conv.weight, conv.bias))
    return F.conv2d(features, weight, bias, padding=conv.padding).permute(0, 2, 3, 1)


def moved(images: Tensor, direction: Tensor, eps: Tensor) -> Tensor:
    """N×3×H×W images in [0, 1], plus a perturbation in units of each one's eps."""
    return (images + direction * eps.view(-1, 1, 1, 1) / 255).clamp(0, 1)
