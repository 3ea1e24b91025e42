"""Sharing out the time until a deadline among the images that are left."""

import logging
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from feint.core.errors import FeintError

log = logging.getLogger(__name__)

EXIT_SECONDS, SPARE = 1.5, 0.01  # kept back from the limit: seconds, and a share of it
FEWEST_PASSES = 8  # on a slow machine, some images get this many and the others none


class Clock:
    # Set by a process that is feint's own, and so may be ended: its exit status if some images could not be read.
    incomplete_status: ClassVar[int | None] = None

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

    @contextmanager
    def enforced(self, complete: bool) -> Iterator[None]:
        """End feint's own process if time runs out. On a busy machine, loading or a single pass can take any time."""

        def end() -> None:
            try:
                log.warning("time ran out, so the images that were not yet refined keep their one-pass results")
            finally:
                os._exit(0 if complete else self.incomplete_status or 0)

        timer = threading.Timer(min(self.deadline + EXIT_SECONDS / 2 - time.monotonic(), threading.TIMEOUT_MAX), end)
        if self.incomplete_status is not None:
            timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def passes(self, images: int) -> Iterator[float]:
        """Before each pass that a batch has time for, the share of its time that has gone."""
        allowed = max(self.left * images / max(images, self.images), FEWEST_PASSES * self.slowest_pass)
        started = now = time.monotonic()
        slowest = 0.0
        while now - started + slowest < allowed and self.left > 2 * max(slowest, self.slowest_pass):
            yield (now - started) / allowed
            slowest, now = max(slowest, time.monotonic() - now), time.monotonic()
        self.images, self.slowest_pass = max(0, self.images - images), slowest or self.slowest_pass
