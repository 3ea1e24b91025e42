"""Finding and reading images. Every command sees a file through `read_picture`."""

import errno
import io
import logging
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

from feint.core.errors import FeintError, cause

log = logging.getLogger(__name__)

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
BLOCK_PIXELS = 1 << 18
# Pillow's tables grow with an image's sides: up to 32 bytes for each row and each column.
LONG_SIDE = 1 << 16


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
        pixels, alpha = _to_arrays(image)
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


def blocks(height: int, width: int) -> Iterator[tuple[slice, slice]]:
    """The rows and columns of an image's parts in reading order: bands of rows, or pieces of one very long row."""
    rows = max(1, BLOCK_PIXELS // max(1, width))
    for top in range(0, height, rows):
        for left in range(0, width, BLOCK_PIXELS):
            yield slice(top, min(top + rows, height)), slice(left, min(left + BLOCK_PIXELS, width))


def _to_arrays(image: Image.Image) -> tuple[Pixels, Pixels | None]:
    """RGB and any transparency. They are converted in blocks, so that Pillow holds no second copy of the image."""
    shape, mode = (image.height, image.width), "RGBA" if image.has_transparency_data else "RGB"
    pixels, alpha = np.empty((*shape, 3), np.uint8), np.empty(shape, np.uint8) if mode == "RGBA" else None
    for rows, columns in blocks(*shape):
        box = (columns.start, rows.start, columns.stop, rows.stop)
        part = image if box == (0, 0, *image.size) else image.crop(box)
        channels = np.asarray(part if part.mode == mode else part.convert(mode))
        pixels[rows, columns] = channels[..., :3]
        if alpha is not None:
            alpha[rows, columns] = channels[..., 3]
    return pixels, alpha


def _as_printed(image: Image.Image, profile: bytes) -> Image.Image:
    """Pillow's own conversion ignores the inks' profile."""
    from PIL import ImageCms

    inks, screen = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
    return ImageCms.buildTransform(inks, screen, "CMYK", "RGB").apply(image)


def _mend(image: Any, tags: Any) -> None:
    """What Pillow misreads without a word."""
    deep = tags.get(BITS_PER_SAMPLE, (1,))[0] == 16 and len(image.getbands()) > 1
    if deep and tags.get(PLANAR_CONFIGURATION) == 2 and not image.use_load_libtiff:
        if image.mode == "CMYK":
            raise ValueError("its 16-bit inks are stored as planes; save it interleaved, or with 8 bits")
        depth = ";16L" if tags.prefix == b"II" else ";16B"  # Pillow 12 reads each plane as 8 bits
        image.tile = [tile._replace(args=(tile.args[0][0] + depth, *tile.args[1:])) for tile in image.tile]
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
    except MemoryError as error:
        raise FeintError(f"cannot read {path}: out of memory") from error
    except UnidentifiedImageError as error:
        raise FeintError(f"cannot read {path}: damaged, or not one of {', '.join(FORMATS)}") from error
    except Exception as error:  # Pillow's decoders raise many kinds
        raise FeintError(f"cannot read {path}: {cause(error)}") from error


def resize(pixels: Pixels, width: int, height: int, resample: Image.Resampling = Image.Resampling.BILINEAR) -> Pixels:
    """Antialiased resize. Its memory follows the number of pixels, whatever the shapes."""
    if pixels.shape[:2] == (height, width):
        return pixels
    if max(*pixels.shape[:2], width, height) <= LONG_SIDE:
        return np.asarray(Image.fromarray(pixels).resize((width, height), resample))
    result = np.empty((height, width, *pixels.shape[2:]), np.uint8)
    if max(pixels.shape[1], width) > LONG_SIDE:
        _resize_wide(pixels, result, resample)
    else:
        _resize_wide(pixels.swapaxes(0, 1), result.swapaxes(0, 1), resample)
    return result


def _resize_wide(pixels: Pixels, result: Pixels, resample: Image.Resampling) -> None:
    """Fill `result` in strips, from a copy with no more rows and columns than that needs."""
    height, width = result.shape[:2]
    run = pixels.shape[1] // max(LONG_SIDE // 16, 8 * width)
    if run > 1:
        runs = pixels[:, : pixels.shape[1] // run * run].reshape(len(pixels), -1, run, *pixels.shape[2:])
        pixels = runs.mean(2, np.float32).round().astype(np.uint8)
    image = Image.fromarray(pixels)
    if image.height > height:
        image = image.resize((image.width, height), resample)
    for left in range(0, width, LONG_SIDE):
        right = min(left + LONG_SIDE, width)
        box = (left * image.width / width, 0, right * image.width / width, image.height)
        result[:, left:right] = np.asarray(image.resize((right - left, height), resample, box))


def find_images(folder: Path, skip: Iterable[Path] = ()) -> list[str]:
    """The sorted relative names of the images under `folder`, less hidden ones and those under `skip`."""
    if not folder.is_dir():
        raise FeintError(f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist")
    names = sorted(_walk(folder, "", {os.path.realpath(path) for path in (*skip, folder)}))
    if not names:
        raise FeintError(f"{folder} holds no images")
    return names


def _walk(folder: Path, prefix: str, closed: set[str]) -> Iterator[str]:
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name == "__MACOSX":
                    continue
                path = folder / entry.name
                if _loops(entry):
                    if path.suffix.lower() in SUFFIXES:
                        yield prefix + entry.name
                    else:
                        log.warning("passing over %s: it is a link that loops", path)
                elif not entry.is_dir():
                    if path.suffix.lower() in SUFFIXES or (entry.is_file() and _opens(path)):
                        yield prefix + entry.name
                elif (real := os.path.realpath(path)) not in closed:  # also stops at links to a parent
                    yield from _walk(path, f"{prefix}{entry.name}/", closed | {real})
    except OSError as error:
        raise FeintError(f"cannot list {error.filename or folder}: {cause(error)}") from error


def _loops(entry: os.DirEntry[str]) -> bool:
    try:
        entry.is_dir()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False


def _opens(path: Path) -> bool:
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except Exception:
        return False
