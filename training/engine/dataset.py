"""Training photos: any folder of images, served in a seeded order."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from feint.core.errors import FeintError
from feint.core.parallel import threaded_map
from feint.core.progress import Progress, silent
from feint.data.folders import find_clean_images
from feint.data.images import SIDE, Pixels, read_picture
from feint.models.tensors import to_unit
from feint.training.generator.enhance import Warp, chance, sample, uniform

log = logging.getLogger(__name__)

CACHE_LIMIT = 8_000  # photos kept on the device: 2.1 GB
CROP = Warp(min_zoom=0.85, max_zoom=1.35, rotation=0.0, shift=0.1)


def central_square(pixels: Pixels) -> Pixels:
    return np.asarray(ImageOps.fit(Image.fromarray(pixels), (SIDE, SIDE)))


def listing_digest(folder: Path, names: Sequence[str]) -> str:
    """Of names and sizes, which tells folders apart without reading them."""
    digest = sha256()
    for name in names:
        with suppress(OSError):  # it is named when it is read
            digest.update(f"{name!a} {(folder / name).stat().st_size}".encode())
    return digest.hexdigest()


class ImageDataset:
    """A small folder is decoded once. A large one is read only as batches need it."""

    def __init__(
        self,
        folder: Path,
        device: torch.device,
        names: Sequence[str] | None = None,
        fit: Callable[[Pixels], Pixels] = central_square,
    ) -> None:
        self.folder, self.device, self.fit = folder, device, fit
        self.names = list(find_clean_images(folder) if names is None else names)
        self.damaged: set[str] = set()
        self.cache: Tensor | None = None
        self.strata = [np.arange(len(self.names))]  # batches take from each in turn

    def prepare(self, progress: Progress = silent, *, read_all: bool = False) -> dict[str, int | str]:
        """Cache a small folder, less its damaged images, and return what identifies the photos."""
        small = len(self.names) <= CACHE_LIMIT
        if not (small or read_all):
            return {"count": len(self.names), "listing": listing_digest(self.folder, self.names)}
        found, self.names, digest = self.names, [], sha256()
        cache = np.empty((len(found) * small, *self.fit(np.zeros((1, 1, 3), np.uint8)).shape), np.uint8)
        for done, (name, pixels) in enumerate(zip(found, threaded_map(self._read, found), strict=True), 1):
            if pixels is not None:
                if small:
                    cache[len(self.names)] = pixels
                digest.update((self.folder / name).read_bytes())  # not the pixels, which vary with the JPEG library
                self.names.append(name)
            progress(done, len(found), "reading photos")
        if not self.names:
            raise self._nothing_readable()
        self.cache = torch.from_numpy(cache).to(self.device) if small else None
        self.strata = [np.arange(len(self.names))]
        return {"count": len(self.names), "sha256": digest.hexdigest()}

    def __len__(self) -> int:
        return sum(map(len, self.strata))

    def keep_out(self, count: int) -> Tensor:
        """Take photos from all over the folder out of training. With none, some that stay in serve for pictures."""
        if not count:
            return next(self.batches(range(1), min(4, len(self)), seed=0))
        (indices,) = self.strata
        chosen = np.arange(count) * len(indices) // count
        self.strata = [np.delete(indices, chosen)]
        readable = [image for image in map(self._load, indices[chosen]) if image is not None]
        if not readable:
            raise self._nothing_readable()
        return torch.stack(readable).to(self.device)

    def batches(self, steps: range, size: int, seed: int, share: slice = slice(None)) -> Iterator[Tensor]:
        """uint8 batches, channels last, or a share of each. They do not depend on where the run started."""

        def load(step: int) -> Tensor:
            places = range(step * size, (step + 1) * size)[share]
            return torch.stack([self._at(place, seed) for place in places]).to(self.device)

        return threaded_map(load, steps, threaded=self.cache is None)

    def _at(self, place: int, seed: int) -> Tensor:
        """A damaged photo gives way to the next one in its epoch."""
        turn, stratum = divmod(place, len(self.strata))
        indices = self.strata[stratum]
        epoch, first = divmod(turn, len(indices))
        order = epoch_order(len(indices), seed, epoch)
        for position in range(first, first + len(indices)):
            if (image := self._load(indices[order[position % len(indices)]])) is not None:
                return image
        raise self._nothing_readable()

    def _load(self, index: int) -> Tensor | None:
        if self.cache is not None:
            return self.cache[index]
        pixels = self._read(self.names[index])
        return None if pixels is None else torch.tensor(pixels)

    def _read(self, name: str) -> Pixels | None:
        if name not in self.damaged:
            try:
                return self.fit(read_picture(self.folder / name).pixels)
            except FeintError as error:
                self.damaged.add(name)
                log.warning("%s; training without it", error)
        return None

    def _nothing_readable(self) -> FeintError:
        return FeintError(f"{self.folder} holds no readable images")


@lru_cache(maxsize=4)
def epoch_order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


def augment(batch: Tensor) -> Tensor:
    """Random flips, crops and colour changes of a uint8 batch, as RGB in [0, 1]."""
    images = to_unit(batch)
    images = torch.where(chance(images, 0.5), images.flip(3), images)
    images = sample(images, CROP.grid(images), "bicubic")  # bilinear would dull the texture
    grey = images.mean(1, keepdim=True)
    images = grey + (images - grey) * uniform(images, 0.6, 1.4)
    return ((images - 0.5) * uniform(images, 0.8, 1.2) + uniform(images, 0.4, 0.6)).clamp(0, 1)
