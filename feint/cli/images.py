"""The commands that work on folders of images."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import feint

from ..arguments import needs_extra
from ..attacking import METHODS
from ..judging import DEFAULT_DEFENSE
from .console import print_report, progress_meter, say, show_even_if_incomplete
from .options import Chain, Device, Eps, GeneratorName, LabelBase, Models, Overwrite, Precision, Seed, Targets, joined


def attack(
    source: Annotated[Path, Argument(metavar="INPUT", help="A folder of images.")],
    output: Annotated[Path, Argument(metavar="OUTPUT", help="Gets a PNG for each, under the same stem.")],
    eps: Eps = "16",
    generator: GeneratorName = None,
    method: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.")] = "generator",
    models: Models = None,
    surrogate: Annotated[Path | None, Option(metavar="RUN", help="For apr: a run of an apr recipe.")] = None,
    steps: Annotated[int | None, Option(help="For iterative methods: 10 by default, and 300 for apr.")] = None,
    precision: Precision = "auto",
    seed: Seed = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
    resume: Annotated[bool, Option("--resume", help="Keep the outputs that are already right.")] = False,
) -> None:
    """Perturb every image in a folder."""
    started = time.perf_counter()
    with progress_meter() as meter:
        report = feint.attack(
            source, output, eps=eps, generator=generator, method=method, models=joined(models), steps=steps,
            surrogate=surrogate, precision=precision, seed=seed, device=device, overwrite=overwrite, resume=resume,
            progress=meter,
        )  # fmt: skip
    kept = f" and kept {report.kept}" if report.kept else ""
    seconds = time.perf_counter() - started
    say(f"Wrote {report.written} images{kept} in {output} (eps {eps}, {report.device}, {seconds:.1f} s)")


def score(
    clean: Annotated[Path, Argument(metavar="CLEAN", help="The folder that was attacked.")],
    adversarial: Annotated[list[Path], Argument(metavar="ADVERSARIAL...", help="A folder for each attack.")],
    task: Annotated[str, Option(metavar="NAME", help="Or detection, or segmentation.")] = "classification",
    models: Models = None,
    defenses: Annotated[
        list[str] | None, Option(metavar="A,B", help="Each is scored; chain with +, as in jpeg:75+noise.")
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="CSV|DIR", help="True labels or class folders; for other tasks, boxes or masks.")
    ] = None,
    targets: Targets = None,
    label_base: LabelBase = None,
    eps: Eps = "16",
    json: Annotated[Path | None, Option(metavar="FILE", help="Write every figure.")] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a row for each cell.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page with a heat map and a gallery.")] = None,
    control: Annotated[bool, Option(help="Also score random noise at this eps.")] = True,
    cache: Annotated[bool, Option(help="Keep predictions between runs.")] = True,
    precision: Precision = "float32",
    seed: Seed = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Measure how well attacks transfer, and which defences stop them."""
    show_even_if_incomplete(
        lambda meter: feint.score(
            clean, adversarial, models=joined(models), defenses=joined(defenses) or "none", labels=labels,
            targets=targets, label_base=label_base, eps=eps, json=json, csv=csv, html=html, control=control,
            cache=cache, precision=precision, seed=seed, device=device, overwrite=overwrite, task=task, progress=meter,
        ),
        print_report,
    )  # fmt: skip


def defend(
    source: Annotated[Path, Argument(metavar="INPUT", help="A folder of images.")],
    result: Annotated[Path, Argument(metavar="RESULT.csv", help="Gets a name,label row for each.")],
    models: Models = None,
    defenses: Chain = None,
    label_base: Annotated[int | None, Option(metavar="0|1", help="By default, as the competition counts.")] = None,
    precision: Precision = "float32",
    seed: Seed = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Classify a folder behind defences, into the competition's result CSV."""
    with progress_meter() as meter:
        labels = feint.defend(
            source, result, models=joined(models), defenses=joined(defenses) or DEFAULT_DEFENSE, label_base=label_base,
            precision=precision, seed=seed, device=device, overwrite=overwrite, progress=meter,
        )  # fmt: skip
    say(f"Wrote {len(labels)} labels to {result}")


def samples(folder: Annotated[Path, Argument(metavar="FOLDER", help="Gets the photos.")]) -> None:
    """Copy a few openly licensed photos to try feint on."""
    from ..samples import write_samples

    with needs_extra("samples"):
        say(f"Wrote {len(write_samples(folder))} photos in {folder}")
