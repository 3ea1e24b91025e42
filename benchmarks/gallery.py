"""Small pictures of a few scored images, for the HTML report."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..submission.images import SIDE, Pixels

PICTURES = 6  # for each attack


@dataclass(frozen=True)
class Exhibit:
    attack: str
    name: str
    pictures: list[str]  # data URLs: clean, perturbation, adversarial
    answers: list[tuple[str, str, str]]  # model, its clean answer, its adversarial answer


def evenly_spaced(names: list[str]) -> set[str]:
    """Chosen by position, never by how well the attack did."""
    return {names[index * len(names) // PICTURES] for index in range(PICTURES)}


def pictures(clean: Pixels, adversarial: Pixels, eps: int) -> list[str]:
    change = 128 + (adversarial.astype(np.int16) - clean) * 127 // max(eps, 1)
    return [_data_url(pixels) for pixels in (clean, change.astype(np.uint8), adversarial)]


def _data_url(pixels: Pixels) -> str:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((SIDE, SIDE))
    image.save(file, "JPEG", quality=90, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
