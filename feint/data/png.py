"""Writing PNG files, and the stamp by which feint knows its own."""

import json
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from feint.core import formats

from .images import Picture, Pixels, blocks

Stamp = dict[str, Any]

STAMP_KEY = "feint"
PROFILE_BYTES = 1 << 20  # Pillow, and so most victims, refuse a PNG with a larger colour profile


def encode_png(picture: Picture, stamp: Stamp | None = None, *, compress: bool = False) -> Iterator[bytes]:
    """The parts of a PNG file."""
    channels = picture.channels()
    height, width, depth = channels.shape
    yield b"\x89PNG\r\n\x1a\n"
    yield _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2 if depth == 3 else 6, 0, 0, 0))
    if stamp is not None:
        yield _chunk(b"tEXt", f"{STAMP_KEY}\0{json.dumps({'format': formats.STAMP, **stamp})}".encode())
    if picture.profile and len(picture.profile) < PROFILE_BYTES:
        yield _chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(picture.profile, int(compress)))
    if picture.gamma:
        yield _chunk(b"gAMA", struct.pack(">I", round(picture.gamma * 100_000)))
    if len(picture.primaries) == 8:
        yield _chunk(b"cHRM", struct.pack(">8I", *(round(value * 100_000) for value in picture.primaries)))
    stream = zlib.compressobj(1 if compress else 0, strategy=zlib.Z_RLE)
    for lines in _scanlines(channels, compress):
        yield _chunk(b"IDAT", stream.compress(lines.data))
    yield _chunk(b"IDAT", stream.flush())
    yield _chunk(b"IEND", b"")


def _scanlines(channels: Pixels, filtered: bool) -> Iterator[Pixels]:
    """The rows in blocks, each row led by its filter type. Pillow tries every filter, which takes 3.5 ms at 299 px."""
    height, width, depth = channels.shape
    for rows, columns in blocks(height, width):
        block = channels[rows, columns].reshape(rows.stop - rows.start, -1)
        lines = np.empty((len(block), 1 + block.shape[1]), np.uint8)
        lines[:, 0], lines[:, 1:] = filtered, block
        if filtered:  # type 1: the step from the pixel on the left
            lines[:, 1 + depth :] -= block[:, :-depth]
            if columns.start:
                lines[:, 1 : 1 + depth] -= channels[rows, columns.start - 1]
        yield lines[:, 1:] if columns.start else lines


def _chunk(kind: bytes, data: bytes) -> bytes:
    return b"".join([struct.pack(">I", len(data)), kind, data, struct.pack(">I", zlib.crc32(data, zlib.crc32(kind)))])


def read_stamp(path: Path, *, whole: bool = False) -> Stamp | None:
    """None for a file that feint did not make or, with `whole`, one that has since been damaged."""
    try:
        if not path.is_file():  # a pipe would hang
            return None
        with Image.open(path, formats=["PNG"]) as image:
            stamp: Stamp = json.loads(image.info[STAMP_KEY])
            if whole:
                image.verify()
        return stamp if stamp.pop("format") == formats.STAMP else None
    except Exception:  # Pillow's decoders raise many kinds
        return None
