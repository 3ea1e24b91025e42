"""`feint evaluate`."""

from typing import Any

import feint
from feint.cli import options
from feint.cli.command import argument, command, flag
from feint.cli.console import show_even_if_incomplete
from feint.cli.tables import print_evaluation


@command(
    [feint.evaluate],
    *(argument("images", "IMAGES"), argument("--models", "A,B", required=True, **options.LIST)),
    *(options.LABELS, options.DEFENSES, argument("--eps", "1,2,4,8", **options.LIST), options.LABEL_BASE),
    *(argument("--steps", "N", type=int), argument("--queries", "N", type=int)),
    *(argument("--min-accuracy", "FRACTION", type=float), argument("--json", "FILE"), argument("--html", "FILE")),
    *(flag("--cache", on=True), *options.RUNTIME),
)
def run(**typed: Any) -> None:
    show_even_if_incomplete(lambda meter: feint.evaluate(progress=meter, **typed), print_evaluation)
