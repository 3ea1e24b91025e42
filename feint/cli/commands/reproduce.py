"""`feint reproduce`."""

from pathlib import Path
from typing import Any

import feint
from feint.api.papers import DEFAULT_OUT
from feint.cli import options
from feint.cli.command import argument, command
from feint.cli.console import progress_meter


@command(
    [feint.reproduce],
    *(argument("experiment", "EXPERIMENT"), argument("--data", "DIR"), argument("--out", "DIR")),
    *(argument("--scale", "reduced|full"), argument("--limit", "N", type=int)),
    *(options.SETTINGS, options.MODELS, options.DEVICE),
)
def run(out: str = DEFAULT_OUT, **typed: Any) -> None:
    with progress_meter() as meter:
        found = feint.reproduce(out=out, progress=meter, **typed)
    for results in found:
        print(Path(out, f"{results['experiment']}.md").read_text(encoding="utf-8"))
