"""What scoring needs of a detector or a segmenter."""

from typing import Any, Protocol

import torch

from feint.core.errors import FeintError, cause
from feint.core.torch_runtime import channels_last, describe
from feint.data.images import Pixels
from feint.models.classifier import ModelFacts, ModelInfo
from feint.models.declaration import UserModel
from feint.models.loaders.transformers_model import from_pretrained
from feint.models.torch_model import weights_digest


class Tally(Protocol):
    """One pass of a victim over the images, in the order of their names."""

    def add(self, name: str, pixels: Pixels) -> None: ...

    def result(self) -> float: ...


class Victim:
    """A transformers model with its image processor."""

    metric: str

    def __init__(self, declared: UserModel, auto_class: str, device: torch.device, dtype: torch.dtype) -> None:
        try:
            network, self.processor, origin = from_pretrained(declared, auto_class)
        except Exception as error:  # the hub's client and transformers raise many kinds
            problem = f"cannot load {declared.path} as a transformers model for this task: {cause(error)}"
            raise FeintError(problem) from error
        facts: ModelFacts = {"sha256": weights_digest(network), "hardware": describe(device, dtype)}
        self.info = ModelInfo(declared.title, 0, None, facts, origin)
        self.network: Any = channels_last(network.eval().requires_grad_(False), device)
        self.device, self.dtype = device, dtype

    def tally(self) -> Tally:
        raise NotImplementedError
