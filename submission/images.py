"""Finding and reading images. Every command sees a file through `read_picture`."""

import io
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from .errors import FeintError, cause

Pixels = NDArray[np.uint8]

# The competition's image size, at which generators run and classifiers are fed.
SIDE = 299

ORIENTATION, BITS_PER_SAMPLE, PHOTOMETRIC, PLANAR_CONFIGURATION = 274, 258, 262, 284  # EXIF and TIFF tags
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
# A file with such a name is reported if it cannot be read, never passed over.
SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".ppm", ".pgm"),
    *(".webp", ".tif", ".tiff", ".avif", ".heic", ".heif", ".jxl", ".jp2", ".tga"),
}

# glibc keeps twice the largest block that was ever freed. Otherwise each image's buffers are paged in afresh,
# which takes a fifth of an attack's time.
np.empty(16 << 20, np.uint8)


@dataclass(frozen=True)
class Picture:
    """An image as a viewer shows it: upright 8-bit RGB, with its transparency and colour profile."""

    pixels: Pixels
    alpha: Pixels | None = None
    profile: bytes | None = None
    gamma: float | None = None  # this and the primaries are how a PNG without a profile gives its colours
    primaries: tuple[float, ...] = ()

    @classmethod
    def from_pil(cls, image: Image.Image) -> "Picture":
        profile, colours = image.info.get("icc_profile") or b"", {} if "srgb" in image.info else image.info
        tags: Any = getattr(image, "tag_v2", {})  # a TIFF's
        _mend(image, tags)
        if image.getexif().get(ORIENTATION, 1) != 1:
            image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I") or image.mode == "F":
            image = _to_8_bits(image, tags)
        if image.mode == "CMYK" and profile[16:20] == b"CMYK":
            image = _as_printed(image, profile)
        alpha = None
        if image.has_transparency_data:
            image = image.convert("RGBA")
            alpha = np.asarray(image.getchannel("A"))
        pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
        if profile[16:20] == b"RGB ":
            return cls(pixels, alpha, profile)
        return cls(pixels, alpha, None, colours.get("gamma"), colours.get("chromaticity", ()))

    def channels(self) -> Pixels:
        """RGB, or RGBA if the picture has transparency."""
        return self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])

    def digest(self) -> str:
        digest = sha256(repr(self.pixels.shape).encode())
        digest.update(np.ascontiguousarray(self.channels()).data)
        digest.update(self.profile or b"")
        return digest.hexdigest()


def _as_printed(image: Image.Image, profile: bytes) -> Image.Image:
    """Pillow's own conversion ignores the inks' profile."""
    from PIL import ImageCms

    inks, screen = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
    return ImageCms.buildTransform(inks, screen, "CMYK", "RGB").apply(image)


def _mend(image: Image.Image, tags: Any) -> None:
    """What Pillow misreads without a word."""
    if tags.get(PLANAR_CONFIGURATION) == 2 and len(bits := tags.get(BITS_PER_SAMPLE, ())) > 1 and bits[0] > 8:
        raise ValueError("its 16-bit channels are stored as planes; save it interleaved, or with 8 bits")
    packing = next((tile.args for tile in getattr(image, "tile", ())), None)
    if packing in ("L;2", "L;4") and isinstance(key := image.info.get("transparency"), int):
        top = 2 ** int(packing[-1]) - 1  # the pixels are scaled to 8 bits, and the transparent level is not
        image.info["transparency"] = key * 255 // top if key <= top else key


def _to_8_bits(image: Image.Image, tags: Any) -> Image.Image:
    """Pillow's own conversion clips deep grey at 255 instead of scaling it."""
    grey = np.asarray(image)
    if image.mode == "F" or grey.min() < 0 or grey.max() > 0xFFFF:
        raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
    levels = (grey >> (4 if tags.get(BITS_PER_SAMPLE) == (12,) else 8)).astype(np.uint8)
    shown = Image.fromarray(255 - levels if tags.get(PHOTOMETRIC) == 0 else levels)  # 0: white is zero
    if "transparency" in image.info:
        shown.putalpha(Image.fromarray(grey != image.info["transparency"]))
    return shown


def read_picture(path: Path) -> Picture:
    """Decode by content, whatever the name says."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError("not a regular file")  # a pipe would hang
        # Given a name, Pillow maps the file into memory, and then garbles a grey TIFF that is stored on its side.
        with path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
            return Picture.from_pil(image)
    except Image.DecompressionBombError as error:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        raise FeintError(f"cannot read {path}: it is over the limit of {limit} megapixels") from error
    except UnidentifiedImageError as error:
        raise FeintError(f"cannot read {path}: damaged, or not one of {', '.join(FORMATS)}") from error
    except Exception as error:  # Pillow's decoders raise many kinds
        raise FeintError(f"cannot read {path}: {cause(error)}") from error


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Antialiased bilinear resize."""
    if pixels.shape[:2] == (height, width):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))


def find_images(folder: Path, skip: Iterable[Path] = ()) -> list[str]:
    """The sorted relative names of the images under `folder`, less hidden ones and those under `skip`."""
    if not folder.is_dir():
        raise FeintError(f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist")
    names = sorted(_walk(folder, "", {path.resolve() for path in skip} | {folder.resolve()}))
    if not names:
        raise FeintError(f"{folder} holds no images")
    return names


def _walk(folder: Path, prefix: str, closed: set[Path]) -> Iterator[str]:
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name == "__MACOSX":
                    continue
                path = folder / entry.name
                if not entry.is_dir():
                    if path.suffix.lower() in SUFFIXES or (entry.is_file() and _opens(path)):
                        yield prefix + entry.name
                elif path.resolve() not in closed:  # also stops at links that loop
                    yield from _walk(path, f"{prefix}{entry.name}/", closed | {path.resolve()})
    except OSError as error:
        raise FeintError(f"cannot list {folder}: {cause(error)}") from error


def _opens(path: Path) -> bool:
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except Exception:
        return False
