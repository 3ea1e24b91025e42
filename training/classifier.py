"""A torch model as a classifier of uint8 images."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..submission.images import Pixels
from .model import Model
from .photos import to_unit

SMALL = 1 << 20  # bytes up to which a whole batch may be in float32 before its resize


def to_tensor(images: Sequence[Pixels], device: torch.device) -> Tensor:
    """Images of one size as a batch in [0, 1]."""
    return to_unit(torch.from_numpy(np.stack(images)).to(device))


class TorchClassifier:
    def __init__(self, model: Model) -> None:
        self.model, self.device = model, model.mean.device
        self.batch_size = 128 if self.device.type == "cuda" else 4
        self.about = model.about()

    @torch.inference_mode()
    def logits(self, images: Sequence[Pixels]) -> NDArray[np.float32]:
        batches = (images[start : start + self.batch_size] for start in range(0, len(images), self.batch_size))
        answers = [self.model.on_fitted(self._fit(batch)).logits for batch in batches]
        return torch.cat(answers).cpu().numpy()  # type: ignore[arg-type]

    def _fit(self, images: Sequence[Pixels]) -> Tensor:
        if len({pixels.shape for pixels in images}) == 1 and images[0].size < SMALL:
            return self.model.fit(to_tensor(images, self.device))
        return torch.cat([self.model.fit(to_tensor([pixels], self.device)) for pixels in images])
