"""Small pictures of a few scored images, kept for the gallery."""

import base64
import io

import numpy as np
from PIL import Image

from feint.data.budget import bands
from feint.data.images import SIDE, Pixels, resize

PICTURES = 6  # for each attack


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


def data_url(pixels: Pixels) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
