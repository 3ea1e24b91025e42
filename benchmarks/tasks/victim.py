"""What scoring needs of a detector or a segmenter."""

from typing import Any, Protocol

import torch

from ...defenses.classifier import About
from ...submission.errors import FeintError, cause
from ...submission.images import Pixels
from ...training.hardware import channels_last, describe
from ...training.model import weights_digest


class Tally(Protocol):
    """One pass of a victim over the images, in the order of their names."""

    def add(self, name: str, pixels: Pixels) -> None: ...

    def result(self) -> float: ...


class Victim:
    """A transformers model with its image processor."""

    metric: str

    def __init__(self, name: str, loader: str, device: torch.device, dtype: torch.dtype) -> None:
        import transformers

        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        try:
            network = getattr(transformers, loader).from_pretrained(name, trust_remote_code=False)
            self.processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        except Exception as error:  # the hub's client and transformers raise many kinds
            raise FeintError(f"cannot load {name} as a transformers model for this task: {cause(error)}") from error
        facts = {"sha256": weights_digest(network), "hardware": describe(device, dtype)}
        self.about = About(name, 0, None, facts, "hub")
        self.network: Any = channels_last(network.eval().requires_grad_(False), device)
        self.device, self.dtype = device, dtype

    def tally(self) -> Tally:
        raise NotImplementedError
