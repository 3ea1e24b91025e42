"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Chain = Annotated[list[str] | None, Option(metavar="A+B", help="Applied in turn; purifier by default.")]
GeneratorName = Annotated[str | None, Option(metavar="NAME|FILE", help="A shipped or exported generator.")]
LabelBase = Annotated[int | None, Option(metavar="0|1", help="Only if the data cannot tell.")]
Targets = Annotated[Path | None, Option(metavar="CSV", help="Each image's target class.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to run.")]
Eps = Annotated[str, Option(metavar="LEVELS", help="The L∞ budget, in whole levels from 0 to 255.")]
Models = Annotated[
    list[str] | None,
    Option(
        metavar="A,B", help="timm or transformers names, or your own: FILE.toml, FILE.onnx, FILE.py:NAME, ARCH.TAG.pth."
    ),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that feint did not make.")]
Precision = Annotated[str, Option(metavar="auto|float32|bfloat16", help="For timm and transformers models.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the recipe.")]
Seed = Annotated[int, Option(help="For everything random.")]


def joined(repeated: list[str] | None) -> str | None:
    """`--models A --models B` means `--models A,B`."""
    return ",".join(repeated) if repeated else None
