"""Training photos: any folder of unlabelled images, served in a seeded order."""

import logging
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..submission.errors import FeintError
from ..submission.images import SIDE, Pixels, read_picture
from ..submission.parallel import threaded_map
from ..submission.plan import find_clean_images
from ..submission.progress import Progress, silent
from .enhance import Warp, chance, sample, uniform

log = logging.getLogger(__name__)

CACHE_LIMIT = 8_000  # photos kept on the device: 2.1 GB
CROP = Warp(min_zoom=0.85, max_zoom=1.35, rotation=0.0, shift=0.1)


def read_square(path: Path) -> Pixels:
    """The central square of a photo, at 299 px."""
    return np.asarray(ImageOps.fit(Image.fromarray(read_picture(path).pixels), (SIDE, SIDE)))


def _read_or_name(path: Path) -> Pixels | None:
    try:
        return read_square(path)
    except FeintError as error:
        log.warning("%s; training without it", error)
        return None


class Photos:
    """A small folder is decoded once. A large one is read again for each batch."""

    def __init__(self, folder: Path, device: torch.device, progress: Progress = silent) -> None:
        found = [folder / name for name in find_clean_images(folder)]
        self.device = device
        self.paths: list[Path] = []
        cache = np.empty((len(found), SIDE, SIDE, 3), np.uint8) if len(found) <= CACHE_LIMIT else None
        digest = sha256()
        for done, (path, pixels) in enumerate(zip(found, threaded_map(_read_or_name, found), strict=True), 1):
            if pixels is not None:
                if cache is not None:
                    cache[len(self.paths)] = pixels
                digest.update(path.read_bytes())  # not the pixels, which vary with the JPEG library
                self.paths.append(path)
            progress(done, len(found), "reading photos")
        if not self.paths:
            raise FeintError(f"{folder} holds no readable images")
        self.digest = digest.hexdigest()
        self.cache = None if cache is None else torch.from_numpy(cache).to(device)

    def __len__(self) -> int:
        return len(self.paths)

    def batches(self, steps: range, size: int, seed: int) -> Iterator[Tensor]:
        """uint8 batches, channels last. A step's batch does not depend on where the run started."""

        def load(step: int) -> Tensor:
            places = (divmod(place, len(self)) for place in range(step * size, (step + 1) * size))
            indices = [int(_order(len(self), seed, epoch)[place]) for epoch, place in places]
            if self.cache is not None:
                return torch.stack([self.cache[index] for index in indices])
            return torch.from_numpy(np.stack([read_square(self.paths[i]) for i in indices])).to(self.device)

        return map(load, steps) if self.cache is not None else threaded_map(load, steps)


@lru_cache(maxsize=4)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


def augment(batch: Tensor) -> Tensor:
    """Random flips, crops and colour changes of a uint8 batch, as RGB in [0, 1]."""
    images = batch.permute(0, 3, 1, 2) / 255
    images = torch.where(chance(images, 0.5), images.flip(3), images)
    images = sample(images, CROP.grid(images), "bicubic")  # bilinear would dull the texture
    grey = images.mean(1, keepdim=True)
    images = grey + (images - grey) * uniform(images, 0.6, 1.4)
    return ((images - 0.5) * uniform(images, 0.8, 1.2) + uniform(images, 0.4, 0.6)).clamp(0, 1)
