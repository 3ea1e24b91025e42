"""`feint export`."""

from pathlib import Path
from typing import Any

import feint
from feint.cli import options
from feint.cli.command import argument, command, flag
from feint.cli.console import say


@command(
    [feint.export],
    *(argument("run", "RUN"), argument("file", "FILE.onnx", type=Path)),
    *(argument("--notes", "TEXT"), flag("--int8"), options.OVERWRITE),
)
def run(file: Path, **typed: Any) -> None:
    feint.export(file=file, **typed)
    say(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB)")
