"""APR's surrogate: an encoder, and one decoder or several."""

import torch
from torch import Tensor, nn


def _normed(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [conv, nn.BatchNorm2d(conv.out_channels), nn.ReLU(inplace=True)]


def _reflecting(inputs: int, outputs: int, kernel: int = 3, bias: bool = False, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect", bias=bias, groups=groups)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*_normed(_reflecting(width, width)), _reflecting(width, width), nn.BatchNorm2d(width))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class Autoencoder(nn.Module):
    """Takes RGB in [0, 1]. Its restorations are N × decoders × 3 × H × W."""

    prototypes: Tensor | None  # classes × decoders × 3 × side/4 × side/4

    def __init__(self, width: int, blocks: int, side: int, classes: int = 0, decoders: int = 1) -> None:
        """With `classes` it is prototypical: each of its `decoders` restores an image as a prototype of its class."""
        super().__init__()
        self.encoder = nn.Sequential(
            *_normed(_reflecting(3, width, 7)),
            *_normed(nn.Conv2d(width, 2 * width, 3, 2, 1, bias=False)),
            *_normed(nn.Conv2d(2 * width, 4 * width, 3, 2, 1, bias=False)),
            *(Block(4 * width) for _ in range(blocks)),
        )
        self.register_buffer("prototypes", None)
        if classes:
            count, side = decoders, side // 4
            self.prototypes = torch.zeros(classes, count, 3, side, side)
            # The decoders lie side by side in the channels.
            layers = _normed(_reflecting(4 * width, count * 2 * width, bias=True))
            layers.append(_reflecting(count * 2 * width, count * 3, bias=True, groups=count))
        else:
            layers = _normed(nn.ConvTranspose2d(4 * width, 2 * width, 3, 2, 1, 1, bias=False))
            layers += _normed(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, 1, bias=False))
            layers.append(_reflecting(width, 3, bias=True))
        self.decoder = nn.Sequential(*layers)

    def encode(self, images: Tensor) -> Tensor:
        return self.encoder((2 * images - 1).to(next(self.parameters()).dtype))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The restorations and the encoder's features."""
        features = self.encode(images)
        return self.decoder(features).float().sigmoid().unflatten(1, (-1, 3)), features

    def targets(self, clean: Tensor, classes: Tensor) -> Tensor:
        """What each decoder should put out: the clean image (equation 1), or its class's prototype (equation 2)."""
        return clean[:, None] if self.prototypes is None else self.prototypes[classes]


def squared_error(first: Tensor, second: Tensor) -> Tensor:
    """The paper's ‖·‖², as a mean for each image."""
    return (first - second).square().flatten(1).mean(1, dtype=torch.float32)
