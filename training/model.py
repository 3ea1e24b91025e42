"""A frozen model that takes RGB in [0, 1] at any size. Its resize and normalisation live inside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..defenses.classifier import About, Origin, check_output
from ..defenses.user_model import UserModel
from ..submission.errors import FeintError, cause, suggest
from ..submission.images import SIDE
from .hardware import describe


@dataclass(frozen=True)
class Outputs:
    """What a model makes of a batch, in float32."""

    images: Tensor  # the batch itself, at the model's size
    logits: Tensor | None  # None for a model without classes
    features: Tensor  # the map before the last pooling
    layers: list[Tensor]  # the outputs of the watched layers


def resample(images: Tensor, side: int) -> Tensor:
    if images.shape[-2:] == (side, side):
        return images
    return F.interpolate(images, (side, side), mode="bilinear", antialias=True)


def weights_digest(network: nn.Module) -> str:
    digest = sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


class Model(nn.Module):
    """As it stands, it wraps a user's module. The zoo's subclasses know where a hub model's features are."""

    own = True

    def __init__(self, network: nn.Module, declared: UserModel) -> None:
        super().__init__()
        self.name, self.declared = declared.title, declared
        self.network: Any = network.eval().requires_grad_(False)
        self.dtype = torch.float32
        self.origin: Origin = "module" if self.own else "hub"
        self.seen: list[Tensor] = []
        self.head: nn.Module | None = None  # replaces the network's own logits
        self.mean = nn.Buffer(torch.tensor(declared.mean).view(3, 1, 1) / declared.scale)
        self.std = nn.Buffer(torch.tensor(declared.std).view(3, 1, 1) / declared.scale)
        self.weights_digest = weights_digest(network)

    def train(self, mode: bool = True) -> "Model":
        """Stay in evaluation mode, so that no caller can move the batch-norm statistics."""
        return super().train(False)

    def watch(self, layers: Sequence[str]) -> None:
        """From now on, also return what these layers put out."""
        known = dict(self.network.named_modules())
        for layer in layers:
            if layer not in known:
                shallow = (name for name in known if name and name.count(".") <= max(1, layer.count(".")))
                raise FeintError(f"{self.name} has no layer '{layer}'; {suggest(layer, shallow)}")
            # A copy, because the next layer may work in place.
            known[layer].register_forward_hook(lambda _, __, out: self.seen.append(out.to(torch.float32, copy=True)))

    def unfuse_attention(self) -> None:
        """Use plain matrix products in place of PyTorch's attention kernel, if the library has a switch for it."""

    def forward(self, images: Tensor) -> Outputs:
        return self.on_fitted(self.fit(images))

    def fit(self, images: Tensor) -> Tensor:
        left, top, right, bottom = self.declared.window(images.shape[3], images.shape[2])
        return resample(images[:, :, top:bottom, left:right], self.declared.size or SIDE)

    def normalise(self, images: Tensor) -> Tensor:
        normalised = ((images.flip(1) if self.declared.bgr else images) - self.mean) / self.std
        layout = torch.contiguous_format if self.own else torch.channels_last  # a user's code may call view()
        return normalised.to(self.dtype).contiguous(memory_format=layout)

    def on_fitted(self, images: Tensor) -> Outputs:
        logits, features = self.run(self.normalise(images))
        if self.head is not None:
            logits = self.head(features)
        layers, self.seen = self.seen, []
        return Outputs(images, None if logits is None else logits.float(), features.float(), layers)

    def run(self, images: Tensor) -> tuple[Tensor | None, Tensor]:
        """Logits and last features. In a user's module, the last watched layer or the logits stand in."""
        try:
            output = self.network(images)
        except Exception as error:
            hint = f"it was given {images.shape[-1]} px images, so declare its size if that is wrong"
            raise FeintError(f"model {self.name} failed: {cause(error)}; {hint}") from error
        logits = output[0] if isinstance(output, tuple | list) else getattr(output, "logits", output)
        if not isinstance(logits, Tensor):
            raise FeintError(f"model {self.name} must return a tensor of logits, not {type(logits).__name__}")
        return logits, self.seen[-1] if self.seen else logits

    @torch.no_grad()
    def probe(self) -> Outputs:
        return self.forward(self.mean.new_zeros(1, 3, SIDE, SIDE))

    @torch.no_grad()
    def answers(self, images: Tensor) -> Tensor:
        """Each image's class, a few images at a time."""
        return torch.cat([self(part).logits.argmax(1) for part in images.split(4)])

    def about(self) -> About:
        logits = self.probe().logits
        if logits is None:
            raise FeintError(f"{self.name} has no classes, so it cannot classify")
        classes = check_output(self.name, logits.shape, self.declared.classes)
        facts = {
            "sha256": self.weights_digest,
            "preprocessing": self.declared.preprocessing(),
            "hardware": describe(self.mean.device, self.dtype),
        }
        return About(self.name, classes, self.aliases(), facts, self.origin)

    def aliases(self) -> list[list[str]] | None:
        """Each class's names."""
        return [[name] for name in self.declared.classes] if self.declared.classes else None
