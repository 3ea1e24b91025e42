"""The command line: options in, one call of the Python API, a short message out."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from . import api
from .console import progress_meter, say, show_messages
from .submission.errors import FeintError, cause

app = typer.Typer(
    help="One-pass adversarial attacks, for robustness competitions and for testing your own classifiers.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to run.")]
Eps = Annotated[str, Option(metavar="LEVELS", help="The L∞ budget, in whole levels from 0 to 255.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that feint did not make.")]


@app.command()
def attack(
    source: Annotated[Path, Argument(metavar="INPUT", help="A folder of images.")],
    output: Annotated[Path, Argument(metavar="OUTPUT", help="Gets a PNG for each, under the same stem.")],
    eps: Eps = "16",
    generator: Annotated[
        str, Option(metavar="NAME|FILE", help="A shipped or exported generator.")
    ] = "default",
    device: Device = "auto",
    overwrite: Overwrite = False,
    resume: Annotated[bool, Option("--resume", help="Keep the outputs that are already right.")] = False,
) -> None:
    """Perturb every image in a folder."""
    started = time.perf_counter()
    with progress_meter() as meter:
        report = api.attack(
            source,
            output,
            eps=eps,
            generator=generator,
            device=device,
            overwrite=overwrite,
            resume=resume,
            progress=meter,
        )
    kept = f" and kept {report.kept}" if report.kept else ""
    seconds = time.perf_counter() - started
    say(f"Wrote {report.written} images{kept} in {output} (eps {eps}, {report.device}, {seconds:.1f} s)")


@app.command()
def train(
    recipe: Annotated[str, Argument(metavar="RECIPE", help="A bundled recipe's name, or a TOML file.")],
    images: Annotated[Path, Option(metavar="DIR", help="A folder of unlabelled photos.")],
    out: Annotated[Path, Option(metavar="RUN", help="A new folder, for the checkpoint and the log.")],
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the recipe.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the run's checkpoint.")] = False,
    device: Device = "auto",
    compile: Annotated[bool, Option("--compile", help="Spend minutes compiling, for faster steps.")] = False,
) -> None:
    """Train a generator against an ensemble of classifiers."""
    with progress_meter() as meter:
        api.train(
            recipe,
            images,
            out,
            settings=settings or (),
            resume=resume,
            device=device,
            compile=compile,
            progress=meter,
        )
    say(f"Done. Next: feint export {out} generator.onnx")


@app.command()
def export(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder from `feint train`.")],
    file: Annotated[Path, Argument(metavar="FILE.onnx", help="The generator file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a run's generator as one ONNX file."""
    api.export(run, file, overwrite=overwrite)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB)")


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
