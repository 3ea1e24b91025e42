"""`feint samples`."""

import feint
from feint.cli.command import argument, command
from feint.cli.console import say


@command([feint.samples], argument("folder", "FOLDER"))
def run(folder: str) -> None:
    say(f"Wrote {len(feint.samples(folder))} photos in {folder}")
