"""Making and comparing image files."""

import numpy as np
from PIL import Image


def random_pixels(height=40, width=50, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def save(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(random_pixels() if pixels is None else pixels).save(path, **options)
    return path


def load(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def linf(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).max()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
