"""`feint arena`."""

from collections.abc import Sequence
from typing import Any

import feint
from feint.cli import options
from feint.cli.command import argument, command, flag
from feint.cli.console import show_even_if_incomplete
from feint.cli.tables import print_standings


@command(
    [feint.arena],
    argument("submissions", "SUBMISSION", nargs="*"),
    *(argument("--images", "DIR", required=True), argument("--labels", "CSV", required=True)),
    argument("--out", "DIR", required=True),
    *(flag("--rivals"), options.TARGETS, options.LABEL_BASE, *options.SANDBOX, options.OVERWRITE),
)
def run(submissions: Sequence[str] = (), **typed: Any) -> None:
    show_even_if_incomplete(lambda meter: feint.arena(submissions, progress=meter, **typed), print_standings)
