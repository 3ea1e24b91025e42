"""The commands that work on folders of images."""

import time
from pathlib import Path
from typing import Any

import feint
from feint.arguments import needs_extra
from feint.attacking import METHODS
from feint.samples import write_samples

from .command import argument, command, flag
from .console import progress_meter, say, show_even_if_incomplete
from .options import CHAIN, DEVICE, EPS, GENERATOR, LABEL_BASE, LIST, MODELS, OVERWRITE, PRECISION, SEED, TARGETS
from .tables import print_report

INPUT = argument("source", "INPUT", "A folder of images.", type=Path)


@command(
    feint.attack,
    INPUT,
    argument("output", "OUTPUT", "Gets a PNG for each, under the same stem.", type=Path),
    *(EPS, GENERATOR, TARGETS),
    argument("--labels", "CSV|DIR", "True labels or class folders, for gradient methods to move away from."),
    LABEL_BASE,
    argument("--method", "NAME", f"One of {', '.join(METHODS)}."),
    argument("--surrogate", "RUN", "For apr: a run of an apr recipe."),
    argument("--steps", "N", "For iterative methods: 10 by default, and 300 for apr.", type=int),
    *(MODELS, PRECISION, SEED, DEVICE, OVERWRITE),
    flag("--resume", "Keep the outputs that are already right."),
    flag("--compress", "Write smaller PNGs, more slowly."),
    argument("--shard", "K/N", "Do only the Kth of N shares of the folder."),
)
def attack(**options: Any) -> None:
    """Perturb every image in a folder."""
    started = time.perf_counter()
    with progress_meter() as meter:
        report = feint.attack(progress=meter, **options)
    kept = f" and kept {report.kept}" if report.kept else ""
    facts = f"eps {report.eps}, {report.device}, {time.perf_counter() - started:.1f} s"
    say(f"Wrote {report.written} images{kept} in {options['output']} ({facts})")


@command(
    feint.score,
    argument("clean", "CLEAN", "The folder that was attacked."),
    argument("adversarial", "ADVERSARIAL", "A folder for each attack.", nargs="+"),
    argument("--task", "NAME", "Or detection, or segmentation."),
    MODELS,
    argument("--defenses", "A,B", "Each is scored; chain with +, as in jpeg:75+noise.", **LIST),
    argument("--labels", "CSV|DIR", "True labels or class folders; for other tasks, boxes or masks."),
    *(TARGETS, LABEL_BASE),
    argument("--eps", "LEVELS", "The L∞ budget. By default each image's own, from its stamp, or else 16."),
    argument("--json", "FILE", "Write every figure."),
    argument("--csv", "FILE", "Write a row for each cell."),
    argument("--html", "FILE", "Write a page with a heat map and a gallery."),
    flag("--control", "Also score random noise at this eps; on by default.", on=True),
    flag("--cache", "Keep predictions between runs; on by default.", on=True),
    *(PRECISION, SEED, DEVICE, OVERWRITE),
)
def score(**options: Any) -> None:
    """Measure how well attacks transfer, and which defences stop them."""
    show_even_if_incomplete(lambda meter: feint.score(progress=meter, **options), print_report)


@command(
    feint.defend,
    INPUT,
    argument("result", "RESULT.csv", "Gets a name,label row for each."),
    *(MODELS, CHAIN),
    argument("--label-base", "0|1", "By default, as the competition counts.", type=int),
    *(PRECISION, SEED, DEVICE, OVERWRITE),
)
def defend(**options: Any) -> None:
    """Classify a folder behind defences, into the competition's result CSV."""
    with progress_meter() as meter:
        labels = feint.defend(progress=meter, **options)
    say(f"Wrote {len(labels)} labels to {options['result']}")


@command(write_samples, argument("folder", "FOLDER", "Gets the photos.", type=Path))
def samples(folder: Path) -> None:
    """Copy a few openly licensed photos to try feint on."""
    with needs_extra("samples"):
        say(f"Wrote {len(write_samples(folder))} photos in {folder}")
