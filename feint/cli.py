"""The command line: options in, one call of the Python API, a short message out."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import feint

from .arguments import needs_extra
from .attacking import METHODS
from .console import print_report, progress_meter, say, show_messages
from .submission.errors import FeintError, Incomplete, cause

app = typer.Typer(
    help="One-pass adversarial attacks, for robustness competitions and for testing your own classifiers.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to run.")]
Eps = Annotated[str, Option(metavar="LEVELS", help="The L∞ budget, in whole levels from 0 to 255.")]
Models = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="timm or transformers names, or your own: FILE.toml, FILE.onnx, FILE.py:NAME."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that feint did not make.")]
Precision = Annotated[str, Option(metavar="auto|float32|bfloat16", help="For timm and transformers models.")]
Seed = Annotated[int, Option(help="For everything random.")]


def joined(repeated: list[str] | None) -> str | None:
    """`--models A --models B` means `--models A,B`."""
    return ",".join(repeated) if repeated else None


@app.command()
def attack(
    source: Annotated[Path, Argument(metavar="INPUT", help="A folder of images.")],
    output: Annotated[Path, Argument(metavar="OUTPUT", help="Gets a PNG for each, under the same stem.")],
    eps: Eps = "16",
    generator: Annotated[str | None, Option(metavar="NAME|FILE", help="A shipped or exported generator.")] = None,
    method: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.")] = "generator",
    models: Models = None,
    steps: Annotated[int | None, Option(help="For iterative methods; 10 by default.")] = None,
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
            precision=precision, seed=seed, device=device, overwrite=overwrite, resume=resume, progress=meter,
        )  # fmt: skip
    kept = f" and kept {report.kept}" if report.kept else ""
    seconds = time.perf_counter() - started
    say(f"Wrote {report.written} images{kept} in {output} (eps {eps}, {report.device}, {seconds:.1f} s)")


@app.command()
def score(
    clean: Annotated[Path, Argument(metavar="CLEAN", help="The folder that was attacked.")],
    adversarial: Annotated[list[Path], Argument(metavar="ADVERSARIAL...", help="A folder for each attack.")],
    models: Models = None,
    defenses: Annotated[
        list[str] | None, Option(metavar="A,B", help="Each is scored; chain with +, as in jpeg:75+noise.")
    ] = None,
    labels: Annotated[Path | None, Option(metavar="CSV|DIR", help="True labels, or class folders.")] = None,
    targets: Annotated[Path | None, Option(metavar="CSV", help="Each image's target class.")] = None,
    label_base: Annotated[int | None, Option(metavar="0|1", help="Only if the data cannot tell.")] = None,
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
    try:
        with progress_meter() as meter:
            report = feint.score(
                clean, adversarial, models=joined(models), defenses=joined(defenses) or "none", labels=labels,
                targets=targets, label_base=label_base, eps=eps, json=json, csv=csv, html=html, control=control,
                cache=cache, precision=precision, seed=seed, device=device, overwrite=overwrite, progress=meter,
            )  # fmt: skip
    except Incomplete as error:
        print_report(error.report)
        raise
    print_report(report)


@app.command()
def defend(
    source: Annotated[Path, Argument(metavar="INPUT", help="A folder of images.")],
    result: Annotated[Path, Argument(metavar="RESULT.csv", help="Gets a name,label row for each.")],
    models: Models = None,
    defenses: Annotated[list[str] | None, Option(metavar="A+B", help="Applied in turn; purifier by default.")] = None,
    label_base: Annotated[int | None, Option(metavar="0|1", help="By default, as the competition counts.")] = None,
    precision: Precision = "float32",
    seed: Seed = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Classify a folder behind defences, into the competition's result CSV."""
    with progress_meter() as meter:
        labels = feint.defend(
            source, result, models=joined(models), defenses=joined(defenses) or "purifier", label_base=label_base,
            precision=precision, seed=seed, device=device, overwrite=overwrite, progress=meter,
        )  # fmt: skip
    say(f"Wrote {len(labels)} labels to {result}")


@app.command()
def train(
    recipe: Annotated[str, Argument(metavar="RECIPE", help="A bundled recipe's name, or a TOML file.")],
    images: Annotated[Path, Option(metavar="DIR", help="A folder of unlabelled photos.")],
    out: Annotated[Path, Option(metavar="RUN", help="A new folder, for the checkpoint and the log.")],
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the recipe.")] = None,
    models: Models = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the run's checkpoint.")] = False,
    device: Device = "auto",
    compile: Annotated[bool, Option("--compile", help="Spend minutes compiling, for faster steps.")] = False,
) -> None:
    """Train a generator or a purifier against an ensemble of classifiers."""
    with progress_meter() as meter:
        feint.train(
            recipe, images, out, settings=settings or (), models=joined(models), resume=resume, device=device,
            compile=compile, progress=meter,
        )  # fmt: skip
    say(f"Done. Next: feint export {out} FILE.onnx")


@app.command()
def export(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder from `feint train`.")],
    file: Annotated[Path, Argument(metavar="FILE.onnx", help="The file to write.")],
    notes: Annotated[str, Option(help="For the file's card, such as where the photos come from.")] = "",
    overwrite: Overwrite = False,
) -> None:
    """Write a run's network as one ONNX file."""
    feint.export(run, file, notes=notes, overwrite=overwrite)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB)")


@app.command("list")
def list_names(kind: Annotated[str, Argument(metavar="models|defenses|recipes|generators")]) -> None:
    """Show what can be asked for by name."""
    entries = feint.available(kind)
    for name, description in entries.items():
        print(f"{name:<{max(map(len, entries))}}  {description}")


@app.command()
def samples(folder: Annotated[Path, Argument(metavar="FOLDER", help="Gets the photos.")]) -> None:
    """Copy a few openly licensed photos to try feint on."""
    from .samples import write_samples

    with needs_extra("samples"):
        say(f"Wrote {len(write_samples(folder))} photos in {folder}")


def main() -> None:
    show_messages()
    try:
        app(prog_name="feint")
    except FeintError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"error: {error.filename}: {cause(error)}" if error.filename else f"error: {cause(error)}")
        sys.exit(1)
