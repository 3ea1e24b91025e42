"""The commands that make and list networks."""

import logging
from pathlib import Path
from typing import Any

import feint
from feint.reproducing import DEFAULT_OUT

from .command import argument, command, flag
from .console import progress_meter, say
from .options import DEVICE, MODELS, OVERWRITE, SETTINGS

log = logging.getLogger(__name__)


@command(
    feint.train,
    argument("recipe", "RECIPE", "A bundled recipe's name, or a TOML file."),
    argument("--images", "DIR", "A folder of unlabelled photos.", required=True),
    argument("--out", "RUN", "A new folder, for the checkpoint and the log.", required=True),
    *(SETTINGS, MODELS, DEVICE),
    argument("--loss", "FILE.py:NAME", "Add a loss function of your own.", action="append", dest="losses"),
    flag("--resume", "Go on from the run's checkpoint."),
    flag("--compile", "Spend minutes compiling, for faster steps."),
)
def train(**options: Any) -> None:
    """Train a generator, a purifier or an APR surrogate."""
    with progress_meter() as meter:
        feint.train(progress=meter, **options)
    log.info("Done: %s", options["out"])


@command(
    feint.export,
    argument("run", "RUN", "A folder from `feint train`."),
    argument("file", "FILE.onnx", "The file to write.", type=Path),
    argument("--notes", "TEXT", "For the file's card, such as where the photos come from."),
    flag("--int8", "Run the convolutions in 8-bit integers, which is faster on a CPU."),
    OVERWRITE,
)
def export(file: Path, **options: Any) -> None:
    """Write a run's network as one ONNX file."""
    feint.export(file=file, **options)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB)")


@command(
    feint.reproduce,
    argument("experiment", "EXPERIMENT", "From `feint list experiments`, or atn or apr."),
    argument("--data", "DIR", "Holds photos/, nips17/ and the other sets."),
    argument("--out", "DIR", "Gets runs, images and results."),
    argument("--scale", "reduced|full", "For a CPU, or as in the paper."),
    argument("--limit", "N", "Score this many images.", type=int),
    *(SETTINGS, MODELS, DEVICE),
)
def reproduce(out: str = DEFAULT_OUT, **options: Any) -> None:
    """Run a paper's experiment. It trains what is missing, and goes on where it stopped."""
    with progress_meter() as meter:
        found = feint.reproduce(out=out, progress=meter, **options)
    for findings in found:
        print(Path(out, f"{findings['experiment']}.md").read_text(encoding="utf-8"))


@command(feint.available, argument("kind", "KIND", "models, defenses, recipes, generators or experiments."))
def list_names(kind: str) -> None:
    """Show what can be asked for by name."""
    entries = feint.available(kind)
    for name, description in entries.items():
        print(f"{name:<{max(map(len, entries))}}  {description}")
