"""The commands that make and list networks."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import feint

from .console import progress_meter, say
from .options import Device, Models, Overwrite, Settings, joined

log = logging.getLogger(__name__)


def train(
    recipe: Annotated[str, Argument(metavar="RECIPE", help="A bundled recipe's name, or a TOML file.")],
    images: Annotated[Path, Option(metavar="DIR", help="A folder of unlabelled photos.")],
    out: Annotated[Path, Option(metavar="RUN", help="A new folder, for the checkpoint and the log.")],
    settings: Settings = None,
    models: Models = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the run's checkpoint.")] = False,
    device: Device = "auto",
    compile: Annotated[bool, Option("--compile", help="Spend minutes compiling, for faster steps.")] = False,
) -> None:
    """Train a generator, a purifier or an APR surrogate."""
    with progress_meter() as meter:
        feint.train(
            recipe, images, out, settings=settings or (), models=joined(models), resume=resume, device=device,
            compile=compile, progress=meter,
        )  # fmt: skip
    log.info("Done: %s", out)


def export(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder from `feint train`.")],
    file: Annotated[Path, Argument(metavar="FILE.onnx", help="The file to write.")],
    notes: Annotated[str, Option(help="For the file's card, such as where the photos come from.")] = "",
    overwrite: Overwrite = False,
) -> None:
    """Write a run's network as one ONNX file."""
    feint.export(run, file, notes=notes, overwrite=overwrite)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB)")


def reproduce(
    experiment: Annotated[str, Argument(metavar="EXPERIMENT", help="From `feint list experiments`, or atn or apr.")],
    data: Annotated[Path, Option(metavar="DIR", help="Holds photos/, nips17/ and the other sets.")] = Path("data"),
    out: Annotated[Path, Option(metavar="DIR", help="Gets runs, images and results.")] = Path("reproduction"),
    scale: Annotated[str, Option(metavar="reduced|full", help="For a CPU, or as in the paper.")] = "reduced",
    settings: Settings = None,
    models: Models = None,
    limit: Annotated[int | None, Option(metavar="N", help="Score this many images.")] = None,
    device: Device = "auto",
) -> None:
    """Run a paper's experiment. It trains what is missing, and goes on where it stopped."""
    with progress_meter() as meter:
        found = feint.reproduce(
            experiment, data, out, scale=scale, settings=settings or (), models=joined(models), limit=limit,
            device=device, progress=meter,
        )  # fmt: skip
    for findings in found:
        print((out / f"{findings['experiment']}.md").read_text(encoding="utf-8"))


def list_names(kind: Annotated[str, Argument(metavar="models|defenses|recipes|generators|experiments")]) -> None:
    """Show what can be asked for by name."""
    entries = feint.available(kind)
    for name, description in entries.items():
        print(f"{name:<{max(map(len, entries))}}  {description}")
