"""`feint score`."""

from typing import Any

import feint
from feint.cli import options
from feint.cli.command import argument, command, flag
from feint.cli.console import show_even_if_incomplete
from feint.cli.tables import print_report


@command(
    [feint.score],
    *(argument("clean", "CLEAN"), argument("adversarial", "ADVERSARIAL", nargs="+"), argument("--task", "NAME")),
    *(options.MODELS, options.DEFENSES, options.LABELS, options.TARGETS, options.LABEL_BASE, options.EPS),
    argument("--made-on", "A,B"),
    *(argument("--json", "FILE"), argument("--csv", "FILE"), argument("--html", "FILE")),
    *(flag("--control", on=True), flag("--cache", on=True), *options.RUNTIME),
)
def run(**typed: Any) -> None:
    show_even_if_incomplete(lambda meter: feint.score(progress=meter, **typed), print_report)
