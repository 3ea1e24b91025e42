"""Sharing out the time until a deadline among the images that are left."""

import math
import time
from collections.abc import Iterator

from feint.core.errors import FeintError

EXIT_SECONDS, SPARE = 1.5, 0.01  # kept back from the limit: seconds, and a share of it
FEWEST_PASSES = 8  # on a slow machine, some images get this many and the others none


class Clock:
    def __init__(self, seconds: float, started: float | None = None) -> None:
        if not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
            raise FeintError(f"--time-limit is a number of seconds above 0, not {seconds}")
        self.seconds, self.deadline = seconds, (started or time.monotonic()) + seconds * (1 - SPARE) - EXIT_SECONDS
        self.images = 0  # that are still to come
        self.overhead = 0.0  # seconds that each takes without a pass
        self.slowest_pass = 0.0

    @property
    def left(self) -> float:
        """The seconds that are free for passes."""
        return self.deadline - time.monotonic() - self.images * self.overhead

    def is_out(self) -> bool:
        return self.left <= 2 * self.slowest_pass

    def passes(self, images: int) -> Iterator[float]:
        """Before each pass that a batch has time for, the share of its time that has gone."""
        allowed = max(self.left * images / max(images, self.images), FEWEST_PASSES * self.slowest_pass)
        started = now = time.monotonic()
        slowest = 0.0
        while now - started + slowest < allowed and self.left > 2 * max(slowest, self.slowest_pass):
            yield (now - started) / allowed
            slowest, now = max(slowest, time.monotonic() - now), time.monotonic()
        self.images, self.slowest_pass = max(0, self.images - images), slowest or self.slowest_pass
