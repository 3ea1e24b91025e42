"""Classes for a model that has none, such as DINOv2, learnt without labels from the training photos."""

import logging
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from feint.core.errors import FeintError
from feint.models.tensors import to_unit
from feint.models.torch_model import TorchModel
from feint.training.engine.dataset import ImageDataset

log = logging.getLogger(__name__)

MOST_PHOTOS = 4096
BATCH = 32
SHARPNESS = 20.0  # logits for each unit of cosine similarity


def embed(features: Tensor) -> Tensor:
    """A transformer's class token, or the mean of a feature map."""
    return features[:, 0].float() if features.ndim == 3 else features.float().mean((2, 3))


class Prototypes(nn.Module):
    """Scores each class by the cosine similarity to its typical embedding."""

    def __init__(self, embeddings: Tensor, probabilities: Tensor) -> None:
        super().__init__()
        self.centre = nn.Buffer(embeddings.mean(0))
        weights = (probabilities / probabilities.amax(0).clamp(min=1e-30)) ** 2  # favours the surest photos
        self.prototypes = nn.Buffer(F.normalize(weights.T @ F.normalize(embeddings - self.centre)))

    def forward(self, features: Tensor) -> Tensor:
        return SHARPNESS * F.normalize(embed(features) - self.centre) @ self.prototypes.T


@torch.no_grad()
def fit_prototypes(model: TorchModel, teacher: TorchModel, photos: ImageDataset) -> Prototypes:
    log.info("Teaching %s the classes of %s", model.name, teacher.name)
    count = min(len(photos), MOST_PHOTOS)
    size = min(count, BATCH)
    embeddings, probabilities = [], []
    for batch in photos.batches(range(math.ceil(count / size)), size, seed=0):
        images = to_unit(batch)
        logits = teacher(images).logits
        if logits is None:
            raise FeintError(f"classes_from: {teacher.name} has no classes")
        probabilities.append(logits.softmax(1))
        embeddings.append(embed(model(images).features).clone())  # a view would keep every token alive
    return Prototypes(torch.cat(embeddings), torch.cat(probabilities))
