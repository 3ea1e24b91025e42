"""Reading a transformers image processor's steps. They are checked against what it really puts out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from PIL import Image

from feint.core.errors import FeintError
from feint.data.images import Pixels
from feint.models.declaration import INTERPOLATIONS
from feint.models.preprocessing import Preprocessing, Size

TRIAL_SHAPES = ((251, 340), (413, 262))
TOLERANCE = 1.0  # levels, as a mean: torchvision and Pillow round a resize differently
USUAL_CROP = 0.875  # LeViT's, which its configuration does not state


def read_processor(name: str, processor: Any) -> Preprocessing:
    if hasattr(processor, "data_config"):  # a timm model in transformers' wrapper
        from .timm_model import timm_preprocessing

        return timm_preprocessing(processor.data_config)
    rng = np.random.default_rng(0)
    images = [rng.integers(0, 256, (*shape, 3), np.uint8) for shape in TRIAL_SHAPES]
    outputs = [_process(processor, image) for image in images]
    if outputs[0].shape == outputs[1].shape and outputs[0].shape[2:] == (3,):
        for found in _candidates(processor, _colour_steps(processor, (outputs[0].shape[0], outputs[0].shape[1]))):
            gaps = (found.normalise(found.resize_and_crop(i)) - o for i, o in zip(images, outputs, strict=True))
            if all(255 * np.abs(gap * found.std).mean() < TOLERANCE for gap in gaps):
                return found
    raise FeintError(
        f"cannot reproduce the steps of {name}'s {type(processor).__name__}, so its figures would be wrong; "
        "wrap the model and its preprocessing in a function, and pass FILE.py:FUNCTION"
    )


def _process(processor: Any, pixels: Pixels) -> np.ndarray:
    """Channels last, or empty if the processor puts out something other than one image."""
    values = processor(images=Image.fromarray(pixels), return_tensors="pt").get("pixel_values")
    return np.empty(0) if values is None or values.ndim != 4 else values[0].permute(1, 2, 0).double().numpy()


def _colour_steps(processor: Any, size: Size) -> Preprocessing:
    """Rescaling, normalisation and channel order add up to a line for each channel, which flat images show."""
    flat = (np.full((*TRIAL_SHAPES[0], 3), colour, np.uint8) for colour in ((0, 0, 0), (255, 255, 255), (255, 0, 0)))
    black, white, red = (_process(processor, pixels)[size[0] // 2, size[1] // 2] for pixels in flat)
    mean, std = (tuple(float(f"{v + 0:.6g}") for v in each / (white - black)) for each in (-black, np.ones(3)))
    interpolation = INTERPOLATIONS[int(getattr(processor, "resample", Image.Resampling.BILINEAR))]
    return Preprocessing(
        size, None, "squash", interpolation, "transformers", mean=mean, std=std, bgr=bool(red[2] != black[2])
    )


def _candidates(processor: Any, base: Preprocessing) -> Iterator[Preprocessing]:
    """Each processor reads `size` and `crop_pct` in a way of its own."""
    stated = dict(getattr(processor, "size", None) or {})
    edge = getattr(processor, "resize_short", None) or stated.get("shortest_edge")
    height, width = edge or stated.get("height") or base.size[0], edge or stated.get("width") or base.size[1]
    for share, fit in product((1, getattr(processor, "crop_pct", None) or USUAL_CROP), ("squash", "cover")):
        yield replace(base, box=(int(height / share), int(width / share)), fit=fit)
