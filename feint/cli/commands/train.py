"""`feint train`."""

import logging
from typing import Any

import feint
from feint.cli import options
from feint.cli.command import argument, command, flag
from feint.cli.console import progress_meter


@command(
    [feint.train],
    argument("recipe", "RECIPE"),
    *(argument("--images", "DIR", required=True), argument("--out", "RUN", required=True)),
    *(options.SETTINGS, options.MODELS, options.DEVICE),
    argument("--from", "NAME|FILE.onnx|RUN", dest="start_from"),
    argument("--loss", "FILE.py:NAME", action="append", dest="losses"),
    *(flag("--resume"), flag("--compile")),
)
def run(**typed: Any) -> None:
    with progress_meter() as meter:
        feint.train(progress=meter, **typed)
    logging.getLogger(__name__).info("Done: %s", typed["out"])  # only the leader's is shown
