"""Attacking images that are already in memory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from PIL import Image

from feint.core.errors import FeintError, cause
from feint.core.parallel import in_lists, threaded_map
from feint.data.images import Picture, Pixels

from .base import Attack, Example
from .targets import labels_from_values, targets_from_values


def attack_images(attack: Attack, images: Any, eps: int, targets: object = None, labels: object = None) -> Any:
    """A PIL image, a uint8 array of one image or several, or a list of those. The result is of the same kind."""
    opened = _open(images)
    pixels = list(_each(opened))
    aims = [None] * len(pixels) if targets is None else targets_from_values(attack, targets, len(pixels))
    truths = [None] * len(pixels) if labels is None else labels_from_values(attack, labels, len(pixels))
    batches = list(in_lists(map(Example, pixels, aims, truths), attack.batch_size))
    results = threaded_map(partial(attack.perturb, eps=eps), batches, attack.threaded and len(batches) > 1)
    return _like(opened, chain.from_iterable(results))


def _open(images: Any) -> Any:
    if isinstance(images, list | tuple):
        return [_open(image) for image in images]
    if isinstance(images, Image.Image):
        try:
            return Picture.from_pil(images)
        except (OSError, ValueError) as error:
            raise FeintError(f"cannot read the image: {cause(error)}") from error
    if not isinstance(images, np.ndarray):
        raise FeintError(f"attack takes a folder, PIL images or uint8 arrays, not {type(images).__name__}")
    if images.dtype != np.uint8:
        raise FeintError(f"an image array must be uint8 (levels 0 to 255), not {images.dtype}")
    if images.ndim not in (3, 4) or images.shape[-1] != 3 or 0 in images.shape[-3:]:
        raise FeintError(f"an image array must be H×W×3 or N×H×W×3, not of shape {images.shape}")
    return images


def _each(opened: Any) -> Iterator[Pixels]:
    if isinstance(opened, Picture):
        yield opened.pixels
    elif isinstance(opened, list) or opened.ndim == 4:
        yield from chain.from_iterable(map(_each, opened))
    else:
        yield opened


def _like(opened: Any, results: Iterator[Pixels]) -> Any:
    """The next results, in the form of `opened`."""
    if isinstance(opened, list):
        return [_like(item, results) for item in opened]
    if isinstance(opened, Picture):
        image = Image.fromarray(replace(opened, pixels=next(results)).channels())
        if opened.profile:
            image.info["icc_profile"] = opened.profile
        return image
    if opened.ndim == 3:
        return next(results)
    stack = np.empty(opened.shape, np.uint8)
    for index in range(len(stack)):
        stack[index] = next(results)
    return stack
