"""A frozen torch model that takes RGB in [0, 1] at any size. Its preprocessing lives inside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from feint.core.errors import FeintError, suggest
from feint.core.parallel import in_lists
from feint.core.torch_runtime import describe
from feint.data.images import Pixels

from .classifier import ModelFacts, ModelInfo, Origin, class_names, count_classes
from .declaration import UserModel
from .preprocessing import LUMA, Preprocessing
from .tensors import resize_and_crop, to_tensor


@dataclass(frozen=True)
class Outputs:
    """What a model makes of a batch, in float32."""

    images: Tensor  # the batch itself, at the model's size
    logits: Tensor | None  # None for a model without classes
    features: Tensor  # the map before the last pooling
    layers: list[Tensor]  # the outputs of the watched layers


def weights_digest(network: nn.Module) -> str:
    digest = sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


class TorchModel(nn.Module):
    """A `Classifier` that also gives gradients and features. Each loader's subclass knows how to run its network."""

    any_size = False  # whether the network is known to take inputs of any size

    def __init__(self, declared: UserModel, network: nn.Module, published: Preprocessing, origin: Origin) -> None:
        super().__init__()
        self.declared, self.name, self.origin = declared, declared.title, origin
        self.preprocessing = published.overridden_by(declared)
        self.network: Any = network
        nn.Module.requires_grad_(network, False)  # TorchScript hides the method
        self.training, self.dtype = False, torch.float32
        self.seen: list[Tensor] = []
        self.head: nn.Module | None = None  # replaces the network's own logits
        self.mean = nn.Buffer(torch.tensor(self.preprocessing.mean).view(-1, 1, 1) / self.preprocessing.scale)
        self.std = nn.Buffer(torch.tensor(self.preprocessing.std).view(-1, 1, 1) / self.preprocessing.scale)
        self.luma = nn.Buffer(torch.tensor(LUMA).view(3, 1, 1))
        self.weights_digest = weights_digest(network)

    def run(self, inputs: Tensor) -> tuple[Tensor | None, Tensor]:
        """The logits and the last features of a normalised batch."""
        raise NotImplementedError

    def published_classes(self) -> Sequence[Sequence[str]] | None:
        """Each class's names, if the publisher gives any."""
        return None

    def unfuse_attention(self) -> None:
        """Use plain matrix products in place of PyTorch's attention kernel, if the library has a switch for it."""

    @property
    def own(self) -> bool:
        """Whether it is the user's code, which is run in float32 and may do anything."""
        return self.origin == "module"

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        if not self.own:
            self.dtype = dtype
            self.network.to(dtype=dtype, memory_format=torch.channels_last)
        self.to(device)

    def train(self, mode: bool = True) -> "TorchModel":
        """Stay in evaluation mode, so that no caller can move the batch-norm statistics."""
        return self

    def see_whole_images(self, side: int) -> None:
        """Squash the image to `side`, or to its own size if it takes no other. What the user declared stays."""
        if not (self.own or self.declared.size or self.declared.crop is not None):
            self.preprocessing = self.preprocessing.whole((side, side) if self.any_size else self.preprocessing.size)

    def watch(self, layers: Sequence[str]) -> None:
        """From now on, also return what these layers put out."""
        known = dict(self.network.named_modules())
        for layer in layers:
            if layer not in known:
                shallow = (name for name in known if name and name.count(".") <= max(1, layer.count(".")))
                raise FeintError(f"{self.name} has no layer '{layer}'; {suggest(layer, shallow)}")
            # A copy, because the next layer may work in place.
            known[layer].register_forward_hook(lambda _, __, out: self.seen.append(out.to(torch.float32, copy=True)))

    def forward(self, images: Tensor) -> Outputs:
        return self.on_fitted(self.fit(images))

    def fit(self, images: Tensor) -> Tensor:
        """Resize and crop to the network's size."""
        return resize_and_crop(images, self.preprocessing)

    def normalise(self, images: Tensor) -> Tensor:
        if self.preprocessing.grey:
            images = (images * self.luma).sum(1, keepdim=True)
        normalised = ((images.flip(1) if self.preprocessing.bgr else images) - self.mean) / self.std
        layout = torch.contiguous_format if self.own else torch.channels_last  # a user's code may call view()
        return normalised.to(self.dtype).contiguous(memory_format=layout)

    def on_fitted(self, images: Tensor) -> Outputs:
        logits, features = self.run(self.normalise(images))
        if self.head is not None:
            logits = self.head(features)
        layers, self.seen = self.seen, []
        return Outputs(images, None if logits is None else logits.float(), features.float(), layers)

    def classify(self, fitted: Tensor) -> Tensor:
        """The logits of a batch that has the network's size."""
        logits = self.on_fitted(fitted).logits
        if logits is None:
            raise FeintError(f"{self.name} is an embedding model: it has no classes, so it cannot classify")
        return logits

    def example(self, count: int = 1) -> Tensor:
        """Noise of the network's size, for trying it out."""
        generator = torch.Generator().manual_seed(0)
        return torch.rand(count, 3, *self.preprocessing.size, generator=generator).to(self.device)

    @torch.no_grad()
    def probe(self) -> Outputs:
        return self.on_fitted(self.example())

    @torch.no_grad()
    def answers(self, images: Tensor) -> Tensor:
        """Each image's class, a few images at a time."""
        return torch.cat([self.classify(self.fit(part)).argmax(1) for part in images.split(4)])

    @torch.inference_mode()
    def logits(self, images: Sequence[Pixels]) -> NDArray[np.float32]:
        batches = in_lists(
            map(self.preprocessing.resize_and_crop, images),
            max(128 * (self.device.type == "cuda"), self.info.batch_size),
        )
        return torch.cat([self.classify(to_tensor(batch, self.device)) for batch in batches]).cpu().numpy()

    @cached_property
    @torch.no_grad()
    def info(self) -> ModelInfo:
        classes = count_classes(self.name, self.classify(self.example()).shape, self.declared.classes)
        facts: ModelFacts = {
            "sha256": self.weights_digest,
            "preprocessing": self.preprocessing.to_json(),
            "hardware": describe(self.device, self.dtype),
        }
        names = class_names(classes, self.declared.classes, self.published_classes())
        return ModelInfo(self.name, classes, names, facts, self.origin)
