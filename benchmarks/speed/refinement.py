"""Packed entries beside torchattack's DI-FGSM, on the same sources: strength against seconds an image."""

import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torchattack

from feint.data.images import Pixels, read_picture
from feint.data.label_files import TARGETS_FILE
from feint.models.catalog import REFINEMENT_SOURCES

from .peers import BATCH, Ensemble, Victims
from .processes import FEINT, time_once

SECONDS, REFINED = 5.0, 1.5  # for each image: the peer's, which is the competition's limit, and the entry's
CASES = ((16, True), (4, False), (8, False), (16, False))  # eps, and whether it has targets


def peer(ensemble: Ensemble, clean: Sequence[Pixels], eps: int, targets: Any, steps: int) -> list[Pixels]:
    # Targets need longer steps than the default eps / steps, which is right without them.
    options = {"targeted": True, "alpha": max(2, eps / steps) / 255} if targets else {}
    return ensemble.attack("di-fgsm", clean, eps, targets, steps=steps, **options)


def steps_that_fit(ensemble: Ensemble, clean: Sequence[Pixels]) -> int:
    for steps in (1, 6):  # the first only warms up
        started = time.perf_counter()
        peer(ensemble, clean[:BATCH], 16, [0] * BATCH, steps)
    return round(SECONDS * steps * BATCH / (time.perf_counter() - started))


def run_entry(images: Path, names: Sequence[str], eps: int, *options: str) -> tuple[list[Pixels], float]:
    """The output of a packed entry, and the seconds that its whole process took."""
    with TemporaryDirectory() as work:
        archive, code, out = (Path(work, name) for name in ("entry.zip", "code", "out"))
        time_once([*FEINT, "pack", archive, *options])
        shutil.unpack_archive(archive, code)
        seconds = time_once(["sh", code / "run.sh", images, out, str(eps)])["seconds"]
        return [read_picture(out / name).pixels for name in names], seconds


def measure(images: Path, count: int = 100) -> dict[str, Any]:
    """The peer's clock leaves out loading its models and reading the images. The targets are drawn at random."""
    ensemble, victims, rows = Ensemble(REFINEMENT_SOURCES), Victims(images, count), list[dict[str, Any]]()
    count, steps = len(victims.names), steps_that_fit(ensemble, victims.clean)
    drawn = np.random.default_rng(0).integers(0, 1000, count).tolist()

    def note(tool: str, results: Sequence[Pixels], seconds: float) -> None:
        rates = victims.rates(results, targets)
        case = {"eps": eps, "targeted": aimed, "tool": tool, "seconds_per_image": seconds / count}
        rows.append(case | {"rate": float(np.mean(rates)), "by_model": rates})
        print(rows[-1], file=sys.stderr)

    with TemporaryDirectory() as work:
        for name in victims.names:
            shutil.copy(images / name, work)
        aims = (f"{name},{target + 1}\n" for name, target in zip(victims.names, drawn, strict=True))
        Path(work, TARGETS_FILE).write_text("".join(aims))
        for eps, aimed in CASES:
            track, targets = ("targeted_attack", drawn) if aimed else ("attack", None)
            for limit in ((), ("--time-limit", str(100 * REFINED))):
                note("feint", *run_entry(Path(work), victims.names, eps, "--track", track, *limit))
            started = time.perf_counter()
            note("DI-FGSM", peer(ensemble, victims.clean, eps, targets, steps), time.perf_counter() - started)
    return {"n": count, "torchattack": torchattack.__version__, "steps": steps, "results": rows}
