"""Reading what a submission wrote, as the organisers read it."""

import csv
import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from feint.core.errors import FeintError
from feint.data.images import FORMATS, SIDE, Pixels

from .contract import RESULT_BYTES, RESULT_FILE, read_bounded

IMAGE_BYTES = 4 << 20
LONGEST_SIDE = 4096  # of an image that is resized


def read_image(path: Path, *, strict: bool = False) -> Pixels:
    """Read an attack's image, resized if need be. `strict` takes only the contract's 299×299 RGB PNG."""
    content = read_bounded(path, IMAGE_BYTES)
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            # Before decoding, which could take any amount of memory and, for a large JPEG, of time.
            resizable = not strict and image.format == "PNG" and max(image.size) <= LONGEST_SIDE
            if image.size != (SIDE, SIDE) and not resizable:
                raise FeintError(f"{path.name} has size {image.width}×{image.height}, not {SIDE}×{SIDE}")
            if strict and (image.format, image.mode) != ("PNG", "RGB"):
                raise FeintError(f"{path.name} has format {image.mode} {image.format}, not RGB PNG")
            return np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
    except FeintError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        raise FeintError(f"{path.name} is damaged, or not an image") from error


def read_result(folder: Path, names: Iterable[str]) -> dict[str, int]:
    """A name may lack its extension, a row that makes no sense is skipped, and the last duplicate counts."""
    text = read_bounded(folder / RESULT_FILE, RESULT_BYTES).decode(errors="replace")
    by_stem = {name.removesuffix(".png"): name for name in names}
    labels = {}
    for line in text.splitlines():
        with suppress(csv.Error, IndexError, KeyError, ValueError):
            row = next(csv.reader([line]))
            labels[by_stem[row[0].removesuffix(".png")]] = int(row[1])
    return labels
