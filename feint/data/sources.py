"""A set of named images to score or evaluate, on disk or in memory."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from feint.core.errors import FeintError

from .folders import by_output_name, find_clean_images
from .images import Picture, find_images, read_picture
from .in_memory import HeldImages
from .label_files import LabelTexts
from .labels import listed_classes
from .png import Stamp, read_stamp


class ImageSource(Protocol):
    title: str
    folder: Path | None
    tensor_sizes: set[tuple[int, int]]

    def names(self, skip: Iterable["ImageSource"] | None = None) -> dict[str, str]:
        """Each image's name, under that of its output. With `skip`, only clean images that lie in none of those."""

    def read(self, name: str) -> Picture: ...

    def stamp(self, name: str) -> Stamp | None: ...

    def classes(self, given: Any, kind: str) -> Path | LabelTexts | None:
        """Labels or targets for these images, from what the caller passed."""


class FolderSource:
    def __init__(self, folder: Path) -> None:
        self.path, self.title = folder, str(folder)
        self.folder: Path | None = folder
        self.tensor_sizes: set[tuple[int, int]] = set()

    def names(self, skip: Iterable[ImageSource] | None = None) -> dict[str, str]:
        others = [other.folder for other in skip or () if other.folder]
        return by_output_name(
            self.path, find_images(self.path) if skip is None else find_clean_images(self.path, others)
        )

    def read(self, name: str) -> Picture:
        return read_picture(self.path / name)

    def stamp(self, name: str) -> Stamp | None:
        return read_stamp(self.path / name)

    def classes(self, given: Any, kind: str) -> Path | None:
        if not isinstance(given, str | os.PathLike | None):
            raise FeintError(f"a folder's {kind}s come from a CSV file or class folders, not {type(given).__name__}")
        return None if given is None else Path(given)


class MemorySource:
    folder: Path | None = None

    def __init__(self, images: Any, title: str) -> None:
        self.held, self.title = HeldImages.of(images), title
        self.tensor_sizes = self.held.tensor_sizes
        self.images = {f"{index}.png": pixels for index, pixels in enumerate(self.held.pixels)}
        if not self.images:
            raise FeintError(f"{title} holds no images")

    def names(self, skip: Iterable[ImageSource] | None = None) -> dict[str, str]:
        return {name: name for name in self.images}

    def read(self, name: str) -> Picture:
        return Picture(self.images[name])

    def stamp(self, name: str) -> None:
        return None

    def classes(self, given: Any, kind: str) -> LabelTexts | None:
        given = self.held.labels if given is None and kind == "label" else given
        if given is None:
            return None
        texts = dict(zip(self.images, map(str, listed_classes(given, len(self.images), kind)), strict=True))
        return LabelTexts(Path(f"{kind}s"), texts)


def open_source(images: Any, title: str, paired: bool = False) -> ImageSource:
    """`title` names images that are in memory. Those that are `paired` with others must come in a known order."""
    if isinstance(images, str | os.PathLike):
        return FolderSource(Path(images))
    source = MemorySource(images, title)
    if paired and source.held.shuffled:
        raise FeintError(f"the loader of {title} shuffles, so its images cannot be paired; make it with shuffle=False")
    return source
