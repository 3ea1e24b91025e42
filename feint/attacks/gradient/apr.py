"""APR (Malik et al., 2022): I-FGSM finds a direction in an autoencoder's features, and ILA follows it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from feint.attacks.base import Attack, Candidate, Example
from feint.core.errors import FeintError
from feint.data.budget import add_direction
from feint.data.images import Pixels, resize
from feint.models.autoencoder import Autoencoder, squared_error
from feint.models.tensors import resample, to_tensor

from .sign_ascent import gradient_of, sign_ascent

Objective = Callable[[Tensor], Tensor]

STEPS = 300  # two thirds for I-FGSM, and one for ILA
REACH = 2.5  # a short stage takes steps of more than a level, so that together they cover this many eps


def reconstruction(network: Autoencoder, clean: Tensor, classes: Sequence[int | None]) -> Objective:
    """The first stage's objective. An image of no known class is taken to be of the class that it is restored as."""
    if network.prototypes is None:
        return lambda images: squared_error(network(images)[0], clean[:, None])
    prototypes = resample(network.prototypes.flatten(0, 1), clean.shape[-1] // 4).unflatten(
        0, network.prototypes.shape[:2]
    )

    def closeness(images: Tensor) -> Tensor:
        """N × classes × decoders."""
        return -(network(images)[0][:, None] - prototypes).square().mean((3, 4, 5))

    guesses = closeness(clean).mean(2).argmax(1).tolist()
    known = [guess if label is None else label for label, guess in zip(classes, guesses, strict=True)]
    labels = torch.tensor(known, device=clean.device)[:, None].expand(-1, prototypes.shape[1])
    return lambda images: F.cross_entropy(closeness(images), labels, reduction="none").mean(1)


def along(network: Autoencoder, clean: Tensor, guide: Tensor) -> Objective:
    """ILA: the features' projection on the guide's displacement. Its gradient is that of the paper's dot product."""
    displacement = network.encode(guide).float() - network.encode(clean).float()
    direction = F.normalize(displacement, dim=(1, 2, 3))  # type: ignore[arg-type]
    return lambda images: (network.encode(images) * direction).sum((1, 2, 3))


def stage(objective: Objective, clean: Tensor, eps: int, steps: int) -> Tensor:
    return sign_ascent(gradient_of(objective), clean, eps / 255, [max(1, REACH * eps / steps) / 255] * steps)


def perturb(network: Autoencoder, clean: Tensor, classes: Sequence[int | None], eps: int, steps: int) -> Tensor:
    guide = stage(reconstruction(network, clean, classes), clean, eps, steps - steps // 3)
    return stage(along(network, clean, guide), clean, eps, steps // 3)


class Surrogates(Protocol):
    """One autoencoder, or one for each group of images."""

    side: int  # at which they attack
    digest: str
    device: torch.device
    dtype: torch.dtype
    network: Callable[[int], Autoencoder]

    def home(self, pixels: Pixels) -> tuple[int, int | None]:
        """The surrogate that trained on an image, and the image's class there."""


class SurrogateAttack(Attack):
    threaded = False

    def __init__(self, surrogates: Surrogates, steps: int = STEPS) -> None:
        if steps < 3:
            raise FeintError("apr takes at least 3 steps: two thirds for I-FGSM, and one for ILA")
        self.surrogates, self.steps, self.device = surrogates, steps, surrogates.device.type
        self.batch_size = 32 if self.device == "cuda" else 4
        self.identity = {
            "attack": "apr",
            "surrogate": self.surrogates.digest,
            "sources": [],
            "precision": [str(surrogates.dtype)],
            "steps": self.steps,
            "side": self.surrogates.side,
        }

    @torch.inference_mode(False)
    def propose_batch(self, examples: Sequence[Example], eps: int) -> list[Candidate]:
        """Each image is attacked as a square of `side` pixels, and the change is stretched to its own."""
        images, side = [example.pixels for example in examples], self.surrogates.side
        results: list[Candidate] = list(images)
        members: dict[int, dict[int, int | None]] = defaultdict(dict)
        for place, pixels in enumerate(images):
            surrogate, members[surrogate][place] = self.surrogates.home(pixels)
        for surrogate, classes in members.items():
            clean = to_tensor([resize(images[place], side, side) for place in classes], self.surrogates.device)
            found = perturb(self.surrogates.network(surrogate), clean, list(classes.values()), eps, self.steps)
            directions = ((found - clean) * 255 / eps).permute(0, 2, 3, 1).cpu().numpy()
            for place, direction in zip(classes, directions, strict=True):
                results[place] = add_direction(images[place], direction, eps)
        return results
