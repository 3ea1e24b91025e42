"""From an image of any size to a network's input: resize, central crop and normalisation."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from feint.data.images import LONG_SIDE, SIDE, Pixels, resize

from .declaration import UserModel

Size = tuple[int, int]  # height and width

LUMA = (0.299, 0.587, 0.114)  # Pillow's weights for turning RGB grey
LONGEST = 64  # times the shorter side. A longer image is cut before a resize that would only feed the crop.


class Axis(NamedTuple):
    """What happens along the height or the width."""

    source: slice  # of the image
    resized: int  # its new length
    kept: slice  # of the resized image
    placed: slice  # of the network's input; the rest is padding
    size: int


@dataclass(frozen=True)
class Preprocessing:
    """The network gets `(RGB in [0, 1] × scale − mean) / std` of the central `size` of the resized image."""

    size: Size = (SIDE, SIDE)
    box: Size | None = None  # what the image is resized to; by default `size`
    fit: Literal["squash", "cover", "contain"] = "squash"  # the last two keep the image's shape
    interpolation: str = "bilinear"
    rounding: Literal["timm", "transformers"] = (
        "timm"  # they split an odd margin differently, and resize in other orders
    )
    fill: tuple[int, ...] = (0, 0, 0)  # in levels
    scale: float = 1.0
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    bgr: bool = False
    grey: bool = False

    def overridden_by(self, declared: UserModel) -> Self:
        """A new size keeps the share that the crop keeps, unless that is declared too."""
        found = self
        if declared.size is not None or declared.crop is not None:
            height, width = (declared.size,) * 2 if isinstance(declared.size, int) else declared.size or self.size
            if declared.crop is False:
                found = replace(self, size=(height, width), box=None, fit="squash")
            else:
                share = declared.crop or self.size[0] / (self.box or self.size)[0]
                box = math.floor(height / share + 1e-9), math.floor(width / share + 1e-9)
                found = replace(self, size=(height, width), box=box, fit="cover" if declared.crop else self.fit)
        values = {key: getattr(declared, key) for key in ("interpolation", "scale", "mean", "std", "bgr")}
        changes: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in values.items() if v is not None
        }
        return replace(found, **changes)

    def whole(self, size: Size) -> Self:
        """The same normalisation, on the whole image squashed to `size`."""
        return replace(self, size=size, box=None, fit="squash", interpolation="bilinear")

    def without_normalisation(self) -> Self:
        return replace(self, scale=1.0, mean=(0.0,), std=(1.0,), bgr=False, grey=False)

    def to_json(self) -> dict[str, Any]:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}

    @classmethod
    def from_json(cls, table: dict[str, Any]) -> Self:
        values: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in table.items()}
        return cls(**values)

    def axes(self, height: int, width: int) -> tuple[Axis, Axis]:
        lengths = [height, width]
        if self.fit == "cover":
            lengths = [min(length, LONGEST * min(lengths) + length % 2) for length in lengths]
        rows, columns = (
            self._axis(slice((whole - length) // 2, (whole + length) // 2), resized, size)
            for whole, length, resized, size in zip(
                (height, width), lengths, self._resized(*lengths), self.size, strict=True
            )
        )
        return rows, columns

    def _resized(self, height: int, width: int) -> Size:
        box = self.box or self.size
        if self.fit == "squash":
            return box
        if self.fit == "cover" and box[0] == box[1]:  # both libraries round the longer side down here
            return int(box[0] * height / min(height, width)), int(box[1] * width / min(height, width))
        ratio = (min if self.fit == "cover" else max)(height / box[0], width / box[1])
        return max(1, round(height / ratio)), max(1, round(width / ratio))

    def _axis(self, source: slice, resized: int, size: int) -> Axis:
        if resized < size:
            return Axis(source, resized, slice(0, resized), slice((size - resized) // 2, (size + resized) // 2), size)
        start = round((resized - size) / 2) if self.rounding == "timm" else (resized - size) // 2
        return Axis(source, resized, slice(start, start + size), slice(0, size), size)

    @property
    def resampling(self) -> Image.Resampling:
        return Image.Resampling[self.interpolation.upper()]

    def resize_and_crop(self, pixels: Pixels) -> Pixels:
        rows, columns = self.axes(*pixels.shape[:2])
        pixels = pixels[rows.source, columns.source]
        if self.rounding == "transformers" and len(pixels) <= LONG_SIDE:  # always the width first
            pixels = resize(pixels, columns.resized, len(pixels), self.resampling)
        resized = resize(pixels, columns.resized, rows.resized, self.resampling)
        kept = resized[rows.kept, columns.kept]
        if kept.shape[:2] == self.size:
            return kept
        padded = np.full((*self.size, 3), self.fill, np.uint8)
        padded[rows.placed, columns.placed] = kept
        return padded

    def channels(self, pixels: Pixels) -> NDArray[Any]:
        """In levels, as RGB, BGR or grey."""
        return pixels @ np.array(LUMA, np.float32)[:, None] if self.grey else pixels[..., :: -1 if self.bgr else 1]

    def normalise(self, pixels: Pixels) -> NDArray[np.float32]:
        mean, std = np.array(self.mean, np.float32), np.array(self.std, np.float32)
        return np.asarray((self.channels(pixels) * np.float32(self.scale / 255) - mean) / std, np.float32)
