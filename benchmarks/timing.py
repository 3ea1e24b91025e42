"""What the speed benchmarks share. Linux only."""

import re
from collections.abc import Callable
from pathlib import Path
from statistics import median
from timeit import timeit
from typing import Any

from feint.submission.parallel import usable_cores

from .cache import library_versions


def facts() -> dict[str, Any]:
    """What every file of timings starts with."""
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    hardware = f"{name[1] if name else 'CPU'}, {usable_cores()} cores"
    return {"format": 1, "hardware": hardware, "libraries": library_versions()}


def side_by_side(ours: Callable[[], object], plain: Callable[[], object], repeats: int) -> dict[str, float]:
    """Median seconds. They take turns, so that both meet the same load, and the first turn only warms up."""
    turns = [(timeit(ours, number=1), timeit(plain, number=1)) for _ in range(repeats + 1)][1:]
    return {"feint": median(turn[0] for turn in turns), "plain": median(turn[1] for turn in turns)}
