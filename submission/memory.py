"""Attacking images that are already in memory."""

from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from .errors import FeintError, cause
from .folder import Attack
from .images import Picture
from .parallel import threaded_map


def attack_images(attack: Attack, images: Any, eps: int) -> Any:
    """A PIL image, a uint8 array of one image or several, or a list of those. The result is of the same kind."""
    if isinstance(images, list | tuple):
        # Pillow decodes lazily, which is not safe in threads if an image is listed twice.
        pictures = (_decode(image) if isinstance(image, Image.Image) else image for image in images)
        return list(threaded_map(lambda image: attack_images(attack, image, eps), pictures, attack.threaded))
    if isinstance(images, Image.Image):
        images = _decode(images)
    if isinstance(images, Picture):
        return _to_pil(replace(images, pixels=attack_images(attack, images.pixels, eps)))
    if not isinstance(images, np.ndarray):
        raise FeintError(f"attack takes a folder, PIL images or uint8 arrays, not {type(images).__name__}")
    if images.dtype != np.uint8:
        raise FeintError(f"an image array must be uint8 (levels 0 to 255), not {images.dtype}")
    if images.ndim not in (3, 4) or images.shape[-1] != 3 or 0 in images.shape[-3:]:
        raise FeintError(f"an image array must be H×W×3 or N×H×W×3, not of shape {images.shape}")
    if images.ndim == 3:
        return attack(images, eps)
    result = np.empty(images.shape, np.uint8)
    for index, pixels in enumerate(threaded_map(lambda pixels: attack(pixels, eps), images, attack.threaded)):
        result[index] = pixels
    return result


def _decode(image: Image.Image) -> Picture:
    try:
        return Picture.from_pil(image)
    except (OSError, ValueError) as error:
        raise FeintError(f"cannot read the image: {cause(error)}") from error


def _to_pil(picture: Picture) -> Image.Image:
    image = Image.fromarray(picture.channels())
    if picture.profile:
        image.info["icc_profile"] = picture.profile
    return image
