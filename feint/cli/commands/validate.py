"""`feint validate`."""

import sys
from typing import Any

import feint
from feint.cli import options
from feint.cli.command import argument, command
from feint.cli.console import say

NOT_RUN = 3  # the exit status


@command([feint.validate], argument("archive", "ARCHIVE"), argument("--images", "DIR"), *options.SANDBOX)
def run(archive: str, **typed: Any) -> None:
    result = feint.validate(archive, **typed)
    if result.seconds is not None:
        say(f"Ran {result.images} images in {result.seconds:.1f} s under {result.sandbox}")
    for line in result.log.splitlines()[-15:] if result.failures else ():
        say(f"> {line}")
    for failure in result.failures:
        say(f"error: {failure}")
    if result.not_run:
        say(f"The archive and its metadata are in order, but {result.not_run}")
    if not result:
        sys.exit(1 if result.failures else NOT_RUN)
    say(f"{archive} is a valid {result.track} submission")
