"""The generator: a small U-Net that works at a quarter of the image's size and below."""

import math
from typing import Annotated, Self

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn

from feint.data.images import SIDE
from feint.training.engine.settings import Settings

from .pixels import detail_of, draw_cells, from_cells, padded_pixels, to_cells

CELL = 4  # pixels along one cell of the finest feature map


class NetworkSettings(Settings):
    # channels at 1/4, 1/8... of the size
    widths: Annotated[list[PositiveInt], Field(min_length=2, max_length=4)] = [32, 96, 160]
    blocks: list[NonNegativeInt] = [0, 2, 3]  # residual blocks at each of those sizes

    @model_validator(mode="after")
    def _match_lengths(self) -> Self:
        if len(self.widths) != len(self.blocks):
            raise ValueError("widths and blocks must be equally long")
        return self


def conv_norm(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv_norm(width, width), conv_norm(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return F.relu(features + self.second(F.relu(self.first(features))))


class Enlarge(nn.Conv2d):
    """Twice the size, by a 1×1 convolution and a pixel shuffle."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, 4 * outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        return from_cells(draw_cells(self, features, 2), 2).permute(0, 3, 1, 2)


class Level(nn.Module):
    """One size of the U-Net: add what the coarser levels see, then refine."""

    def __init__(self, widths: list[int], blocks: list[int]) -> None:
        super().__init__()
        width, *coarser = widths
        self.coarser = None
        if coarser:
            self.coarser = nn.Sequential(
                conv_norm(width, coarser[0], stride=2),
                nn.ReLU(),
                Level(coarser, blocks[1:]),
                Enlarge(coarser[0], width),
            )
        self.blocks = nn.Sequential(*(Residual(width) for _ in range(blocks[0])))

    def forward(self, features: Tensor) -> Tensor:
        return self.blocks(features if self.coarser is None else features + self.coarser(features))


class Network(nn.Module):
    """Maps 299 px images in [0, 1], and each one's eps in levels, to perturbations in units of eps."""

    def __init__(self, settings: NetworkSettings, trained_eps: list[int]) -> None:
        super().__init__()
        width = settings.widths[0]
        self.padding = -SIDE % (CELL * 2 ** (len(settings.widths) - 1))
        cells = (SIDE + self.padding) // CELL
        self.eps_range = float(min(trained_eps)), float(max(trained_eps))
        self.stem = nn.Conv2d(3, width, CELL, CELL)
        self.pattern = nn.Parameter(0.3 * torch.randn(1, width, cells, cells))  # texture for flat regions
        self.eps_bias = nn.Parameter(0.3 * torch.randn(1, width, 1, 1))
        self.body = Level(settings.widths, settings.blocks)
        self.mix = nn.Sequential(conv_norm(width, width), nn.ReLU())
        self.draw = nn.Conv2d(width, 3 * CELL**2, 3, padding=1)
        self.erase = nn.Conv2d(width, 1, 1)
        nn.init.zeros_(self.erase.weight)
        self.erase.bias = nn.Parameter(torch.tensor([1.5]))

    def start_idle(self) -> None:
        """Change nothing at first, which is close to what a purifier should end up doing."""
        for parameter in (self.pattern, *self.draw.parameters(), *self.erase.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor, eps: Tensor) -> Tensor:
        eps = eps.clamp(*self.eps_range).view(-1, 1, 1, 1)
        pixels = padded_pixels(images, self.padding)
        detail = detail_of(pixels)
        cells, detail = to_cells(pixels.add(detail, alpha=4), CELL), to_cells(detail, CELL)
        assert self.stem.bias is not None
        offsets = self.stem.bias - self.stem.weight.sum((1, 2, 3)) / 2  # centres the pixels
        features = F.linear(cells, self.stem.weight.permute(0, 2, 3, 1).flatten(1))
        features = features + (self.pattern.permute(0, 2, 3, 1) + offsets)
        features = features + self.eps_bias.flatten() * (torch.log(eps / 16) / math.log(2))
        features = self.mix(self.body(F.relu(features).permute(0, 3, 1, 2)))
        # Part of the budget goes on erasing the picture's own texture.
        gain = self.erase(features).permute(0, 2, 3, 1) * (255 / eps)
        direction = torch.tanh(draw_cells(self.draw, features, CELL) - gain * detail)
        return from_cells(direction, CELL)[:, :SIDE, :SIDE].permute(0, 3, 1, 2)
