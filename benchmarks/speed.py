"""Time `feint attack` beside the standard generator, each as a whole process, in one run. Linux only.

python -m feint.benchmarks.speed IMAGES > speed.json
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer

from ..submission.contest.archive import open_submission
from ..submission.contest.contract import BATCH
from ..submission.contest.pack import attack_files, write_archive
from ..submission.images import find_images, read_picture
from .cache import library_versions
from .models import SOURCES
from .timing import processor

SEARCH = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
REPEATS = 3  # of the short runs, of which the median counts
GRADIENT_METHODS = {"mi-fgsm": 6, "di-fgsm": 6, "bsr": 2}  # images to time each on


def time_process(command: list[str], images: Path, options: list[str], repeats: int) -> dict[str, Any]:
    count, runs = len(find_images(images)), []
    for _ in range(repeats):
        with TemporaryDirectory() as folder:
            output, started = Path(folder, "out"), time.perf_counter()
            process = subprocess.Popen([*command, images, output, *options], env=os.environ | {"PATH": SEARCH})
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            if status or len(find_images(output)) != count:
                sys.exit(f"{' '.join(command)} failed")
            runs.append({"n": count, "seconds_per_image": seconds / count, "peak_mb": usage.ru_maxrss * 1024 / 1e6})
    return sorted(runs, key=lambda run: run["seconds_per_image"])[repeats // 2]


def time_packed(images: Path) -> dict[str, Any]:
    """The entry script of a packed attack, on one batch."""
    with TemporaryDirectory() as folder:
        for name in find_images(images)[:BATCH]:
            shutil.copy(images / name, folder)
        archive = Path(folder, "attack.zip")
        write_archive(archive, "attack", ("unused", "unused"), attack_files("default", targeted=False))
        with open_submission(archive) as packed:
            return time_process([str(packed.code / packed.entry_point)], Path(folder), ["16"], REPEATS)


def time_method(method: str, images: Path, count: int) -> dict[str, Any]:
    """Without start-up, which a few images would not spread."""
    # Only now, because a child process's peak memory starts at its parent's.
    from ..training.baselines import GradientAttack
    from ..training.zoo import load_models

    attack = GradientAttack(method, load_models(SOURCES, "cpu", "auto"))
    batch = [read_picture(images / name).pixels for name in find_images(images)[:count]]
    started = time.perf_counter()
    for pixels in batch:
        attack(pixels, 16)
    return {"n": len(batch), "seconds_per_image": (time.perf_counter() - started) / len(batch)}


def main(images: Path, gradient_methods: bool = False) -> None:
    """IMAGES is a flat folder of images alone."""
    feint = [sys.executable, "-m", "feint", "attack", "--device", "cpu"]
    times = {name: time_process(feint, images, ["--generator", name], REPEATS) for name in ("default", "fast")}
    times["noise"] = time_process(feint, images, ["--method", "noise"], REPEATS)
    times["standard"] = time_process([sys.executable, "-m", f"{__package__}.standard_generator"], images, [], 1)
    times["packed"] = time_packed(images)
    for method, count in GRADIENT_METHODS.items() if gradient_methods else ():
        times[method] = time_method(method, images, count)
    print(json.dumps({"format": 1, "hardware": processor(), "libraries": library_versions(), "times": times}, indent=1))


if __name__ == "__main__":
    typer.run(main)
