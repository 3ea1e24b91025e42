"""The commands that make and list networks."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import feint

from .console import progress_meter, say
from .options import Device, Models, Overwrite, joined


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


def export(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder from `feint train`.")],
    file: Annotated[Path, Argument(metavar="FILE.onnx", help="The file to write.")],
    notes: Annotated[str, Option(help="For the file's card, such as where the photos come from.")] = "",
    overwrite: Overwrite = False,
) -> None:
    """Write a run's network as one ONNX file."""
    feint.export(run, file, notes=notes, overwrite=overwrite)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB)")


def list_names(kind: Annotated[str, Argument(metavar="models|defenses|recipes|generators")]) -> None:
    """Show what can be asked for by name."""
    entries = feint.available(kind)
    for name, description in entries.items():
        print(f"{name:<{max(map(len, entries))}}  {description}")
