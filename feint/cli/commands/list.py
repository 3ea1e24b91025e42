"""`feint list`."""

import feint
from feint.cli.command import argument, command


@command([feint.available], argument("kind", "KIND"))
def run(kind: str) -> None:
    entries = feint.available(kind)
    for name, description in entries.items():
        print(f"{name:<{max(map(len, entries))}}  {description}")
