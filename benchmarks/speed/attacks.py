"""Time `feint attack` beside its peers and its floor, each as a whole process, in one run."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .processes import FEINT, OUT, Command, take_turns, time_once

# Made in a process of its own, which keeps this one small.
MAKE_PHOTO = """
import random, sys
from PIL import Image
target, width, height, *files = sys.argv[1:]
photo = Image.new("RGB", (int(width), int(height)))
for left in range(0, photo.width, 299):
    for top in range(0, photo.height, 299):
        photo.paste(Image.open(random.Random(left + top * photo.width).choice(files)), (left, top))
photo.save(target, quality=92)
"""
TRANSCODE = "import sys; from PIL import Image; Image.open(sys.argv[1]).save(sys.argv[2], 'PNG', compress_level={})"
MIXED = [(4000, 3000), *[(1920, 1080)] * 4, *[(640, 480)] * 20, *[(224, 224), (64, 96), (299, 299)] * 25]


def attack(images: Path, *options: str | Path) -> Command:
    return [*FEINT, "attack", "--device", "cpu", images, OUT, *options]


def module(name: str, images: Path) -> Command:
    return [sys.executable, "-m", f"{__package__}.{name}", images, OUT]


def repeated(files: Sequence[Path], count: int, folder: Path) -> Path:
    folder.mkdir()
    for index in range(count):
        (folder / f"{index}.png").symlink_to(files[index % len(files)].absolute())
    return folder


def mosaics(files: Sequence[Path], sizes: Sequence[tuple[int, int]], folder: Path) -> Path:
    """JPEGs that are pieced together from the images, so that they hold real detail at every size."""
    folder.mkdir()
    for index, size in enumerate(sizes):
        if (first := sizes.index(size)) < index:
            shutil.copy(folder / f"{first}.jpg", folder / f"{index}.jpg")
        else:
            subprocess.run(
                [sys.executable, "-c", MAKE_PHOTO, folder / f"{index}.jpg", *map(str, (*size, *files))], check=True
            )
    return folder


def measure(images: Path) -> dict[str, Any]:
    with TemporaryDirectory() as work:
        return _measure(images, Path(work))


def _measure(images: Path, work: Path) -> dict[str, Any]:
    files = sorted(images.iterdir())
    folders = {count: repeated(files, count, work / str(count)) for count in (1, 100, 1000, 10_000)}
    large, mixed = mosaics(files, [(4000, 3000)], work / "large"), mosaics(files, MIXED, work / "mixed")
    targets = work / "target_class.csv"
    targets.write_text("".join(f"{file.name},{index % 1000 + 1}\n" for index, file in enumerate(files)))
    time_once([*FEINT, "pack", work / "attack.zip"])
    shutil.unpack_archive(work / "attack.zip", work / "packed")
    in_python = f"import feint; feint.attack({str(folders[100])!r}, {OUT!r}, device='cpu')"
    whole = {
        "default": attack(images),
        "fast": attack(images, "--generator", "fast"),
        "targeted": attack(images, "--targets", targets),
        "default --compress": attack(images, "--compress"),
        "floor": module("floor", images),
    }
    cold = {"default": attack(folders[1]), "imports": [sys.executable, "-c", "import numpy, PIL.Image, onnxruntime"]}
    photo = {"default": attack(large), "floor": module("floor", large)}
    photo |= {f"Pillow, level {n}": [sys.executable, "-c", TRANSCODE.format(n), large / "0.jpg", OUT] for n in (0, 6)}
    batch: dict[str, Command] = {
        "default": attack(folders[100]),
        "Python API": [sys.executable, "-c", in_python],
        "packed": ["sh", work / "packed" / "run.sh", folders[100], OUT, "16"],
    }
    cases = {
        "folder": (len(files), take_turns(whole, 5) | {"standard": time_once(module("standard_generator", images))}),
        "cold": (1, take_turns(cold, 21)),
        "12 megapixels": (1, take_turns(photo, 3)),
        "mixed sizes": (len(MIXED), take_turns({"default": attack(mixed), "floor": module("floor", mixed)}, 3)),
        "100": (100, take_turns(batch, 3)),
        "1,000": (1000, take_turns({"default": attack(folders[1000])}, 3)),
        "10,000": (10_000, take_turns({"default": attack(folders[10_000])}, 1)),
    }
    return {name: {"n": count, "processes": times} for name, (count, times) in cases.items()}
