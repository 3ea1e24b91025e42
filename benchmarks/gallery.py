"""Small pictures of a few scored images, for the HTML report."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from feint.models.classifier import Classifier
from feint.submission.budget import bands
from feint.submission.images import SIDE, Pixels, resize

PICTURES = 6  # for each attack


@dataclass(frozen=True)
class Exhibit:
    attack: str
    pictures: list[tuple[str, str]]  # caption and data URL
    answers: list[tuple[str, str, str]]  # model, its clean answer, its adversarial answer


def evenly_spaced(names: list[str]) -> set[str]:
    """Chosen by position, never by how well the attack did."""
    return {names[index * len(names) // PICTURES] for index in range(PICTURES)}


def pictures(clean: Pixels, adversarial: Pixels, eps: int) -> list[Pixels]:
    """Thumbnails of the clean image, the perturbation and the result."""
    change = np.empty_like(clean)
    for before, after, into in bands(clean, adversarial, change):
        into[:] = 128 + (after.astype(np.int16) - before) * 127 // max(eps, 1)
    height, width = (max(1, side * SIDE // max(SIDE, *clean.shape[:2])) for side in clean.shape[:2])
    return [resize(pixels, width, height) for pixels in (clean, change, adversarial)]


def attention(models: Sequence[Classifier], clean: Pixels, adversarial: Pixels) -> list[tuple[str, Pixels]]:
    """Grad-CAM before and after, of the first CNN from the zoo."""
    for model in (model for model in models if model.info.origin in ("hub", "file")):
        from feint.models.grad_cam import has_feature_map, with_attention
        from feint.models.torch_model import TorchModel

        if isinstance(model, TorchModel) and has_feature_map(model):
            stages = {"clean": clean, "attacked": adversarial}
            return [(f"{model.name} looks: {stage}", with_attention(model, pixels)) for stage, pixels in stages.items()]
    return []


def data_url(pixels: Pixels) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
