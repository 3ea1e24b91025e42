"""Openly licensed photos to try feint on, from those that scikit-image ships."""

from pathlib import Path

from feint.core.files import check_destination_path, not_ours, write_whole

# Public domain (NASA, SpaceX) and CC0 (Stefan van der Walt, Rachel Michetti).
PHOTOS = ("astronaut.png", "rocket.jpg", "chelsea.png", "coffee.png")


def write_samples(folder: Path) -> list[Path]:
    from importlib.resources import files

    check_destination_path(folder)
    contents = {folder / name: (files("skimage") / "data" / name).read_bytes() for name in PHOTOS}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise not_ours(path, "choose another folder")
    for path, content in contents.items():
        write_whole(path, [content])
    return list(contents)
