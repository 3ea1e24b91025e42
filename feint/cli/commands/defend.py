"""`feint defend`."""

from typing import Any

import feint
from feint.cli import options
from feint.cli.command import argument, command
from feint.cli.console import progress_meter, say


@command(
    [feint.defend],
    argument("source", "INPUT"),
    argument("result", "RESULT.csv"),
    *(options.MODELS, options.CHAIN, options.LABELS, options.LABEL_BASE, *options.RUNTIME),
)
def run(**typed: Any) -> None:
    with progress_meter() as meter:
        labels = feint.defend(progress=meter, **typed)
    say(f"Wrote {len(labels)} labels to {typed['result']}")
