"""Time feint beside its peers, in one run: python -m feint.benchmarks.speed IMAGES [PART...] > speed.json"""

import json
import re
import sys
from importlib import import_module
from pathlib import Path

from feint.benchmarks.scoring.cache import library_versions
from feint.core.parallel import usable_cores

# "attacks" comes first, since a child's peak memory starts at its parent's.
PARTS = ("attacks", "peers", "refinement", "robustness", "training")


def main(images: str, *parts: str) -> None:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts = {
        "hardware": f"{processor[1] if processor else 'CPU'}, {usable_cores()} cores",
        "libraries": library_versions(),
    }
    results = {part: import_module(f"{__package__}.{part}").measure(Path(images)) for part in parts or PARTS}
    print(json.dumps({"format": 2, **facts, **results}, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
