"""How a surrogate's loss changes with its weights, with an image, and along an attack."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.func import functional_call

from feint.attacks.gradient.apr import reconstruction
from feint.attacks.gradient.sign_ascent import gradient_of, sign_ascent
from feint.models.autoencoder import Autoencoder, squared_error


def filter_normalised(network: Autoencoder, generator: torch.Generator) -> dict[str, Tensor]:
    """A random direction in which each filter is as long as the network's own (Li et al., 2018). Norms stay."""
    direction = {}
    for name, module in network.named_modules():
        if isinstance(module, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            axes = (0 if module.transposed else 1, 2, 3)
            drawn = torch.randn(module.weight.shape, generator=generator).to(module.weight)
            ours, theirs = (torch.linalg.vector_norm(t, dim=axes, keepdim=True) for t in (drawn, module.weight))
            direction[f"{name}.weight"] = drawn * theirs / ours
    return direction


@torch.no_grad()
def weight_landscape(network: Autoencoder, images: Tensor, clean: Tensor, axis: Sequence[float]) -> list[list[float]]:
    """The error of restoring `images` to `clean`, over a plane of weights."""
    generator = torch.Generator().manual_seed(0)
    first, second = filter_normalised(network, generator), filter_normalised(network, generator)

    def loss(x: float, y: float) -> float:
        weights = {name: network.get_parameter(name) + x * first[name] + y * second[name] for name in first}
        return squared_error(functional_call(network, weights, images)[0], clean[:, None]).mean().item()

    return [[loss(x, y) for x in axis] for y in axis]


@torch.no_grad()
def image_surface(network: Autoencoder, clean: Tensor, axis: Sequence[float]) -> list[list[float]]:
    """The error around one image, in levels along its gradient's signs (x) and along random signs (y)."""
    error = reconstruction(network, clean, [None])
    uphill = sign_ascent(gradient_of(error), clean, 1 / 255, [1 / 255]) - clean
    random = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0)).sign().to(clean) / 255
    return [error(torch.cat([clean + x * uphill + y * random for x in axis]).clamp(0, 1)).tolist() for y in axis]


def attack_curve(network: Autoencoder, clean: Tensor, eps: int, steps: int) -> dict[int, float]:
    """The first stage's mean objective before each step of one level."""
    error, values = reconstruction(network, clean, [None] * len(clean)), []

    def watched(images: Tensor) -> Tensor:
        values.append(error(images))
        return values[-1]

    sign_ascent(gradient_of(watched), clean, eps / 255, [1 / 255] * steps)
    return {step: value.detach().mean().item() for step, value in enumerate(values)}
