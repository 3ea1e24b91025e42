"""The targeted generator, and its optimiser."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from feint.training.engine.optimizer import Optimizer
from feint.training.generator.pixels import BLOCK, detail_of, padded_pixels

from .recipe import TileSettings


class Tiles(nn.Module):
    """Maps images in [0, 1], and each one's eps and target class, to perturbations in units of eps."""

    def __init__(self, settings: TileSettings, targets: Sequence[int]) -> None:
        super().__init__()
        self.side, self.erase = settings.side, settings.erase
        self.tiles = nn.Parameter(0.1 * torch.randn(len(targets), 3, self.side // 2, self.side // 2))
        self.rows = nn.Buffer(torch.zeros(max(targets) + 1, dtype=torch.int64), persistent=False)
        self.rows[list(targets)] = torch.arange(len(targets))

    def forward(self, images: Tensor, eps: Tensor, targets: Tensor) -> Tensor:
        side = images.shape[-1]
        wrapped = torch.arange(-1, self.side // 2 + 1, device=images.device) % (self.side // 2)
        small = self.tiles[self.rows[targets]][:, :, wrapped][:, :, :, wrapped]
        tiles = F.interpolate(small, scale_factor=2.0, mode="bilinear")[:, :, 2:-2, 2:-2]
        if self.training:  # so that no part of a tile is tied to a crop's edge
            tiles = tiles.roll(torch.randint(self.side, (2,)).tolist(), (2, 3))
        copies = -(-side // self.side)
        pattern = tiles.permute(0, 2, 3, 1).flatten(2).repeat(1, copies, copies)[:, :side, : 3 * side]
        detail = detail_of(padded_pixels(images, -side % BLOCK)).flatten(2)[:, :side, : 3 * side]
        direction = torch.tanh(pattern - detail * (255 * self.erase / eps.clamp(min=1).view(-1, 1, 1)))
        return direction.unflatten(2, (side, 3)).permute(0, 3, 1, 2)


class TileSteps(Optimizer):
    """Moves each tile that was drawn by the learning rate, whatever its gradient's size. It keeps no state."""

    def __init__(self, network: Tiles, weight_decay: float) -> None:
        super().__init__(network)
        self.parts, self.weight_decay = {}, weight_decay

    @torch.no_grad()
    def step(self, rate: float) -> None:
        (tiles,), (gradient,) = self.parameters, self.gradients
        size = gradient.square().mean((1, 2, 3), keepdim=True).sqrt()
        tiles.sub_(rate * (size > 0) * ((gradient / size.clamp(min=1e-30)).clamp(-2, 2) + self.weight_decay * tiles))
        gradient.zero_()
