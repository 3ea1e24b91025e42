"""Messages and progress, on stderr."""

import logging
import os
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from feint.core.errors import Incomplete
from feint.core.parallel import under_launcher
from feint.core.progress import Progress

CLEAR_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    """One line without control codes, whatever a file name holds."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(text: str) -> None:
    print(CLEAR_LINE * sys.stderr.isatty() + printable(text), file=sys.stderr, flush=True)


def is_leader() -> bool:
    """Under a launcher, one process speaks for all."""
    return not under_launcher() or os.environ.get("RANK", "0") == "0"


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def show_messages() -> None:
    warnings.filterwarnings("ignore", module="PIL")  # about odd metadata, with no file name
    logger = logging.getLogger("feint")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.INFO if is_leader() else logging.WARNING)


class _Meter:
    """A line that is redrawn on a terminal, and repeated now and then in a log file."""

    def __init__(self) -> None:
        self.interval = 0.2 if sys.stderr.isatty() else 10.0
        self.stage = ("", 0)
        self.shown = time.monotonic()
        self.recent: deque[tuple[float, int]] = deque(maxlen=30)  # so that a slow or resumed start soon stops counting

    def __call__(self, done: int, total: int, note: str) -> None:
        now = time.monotonic()
        stage = (note.partition(",")[0], total)
        if stage != self.stage:
            self.stage = stage
            self.recent.clear()
        if not self.recent or now - self.recent[-1][0] >= 1:
            self.recent.append((now, done))
        since, then = self.recent[0]
        if now - self.shown >= self.interval and done > then:
            self.shown = now
            left = timedelta(seconds=round((total - done) * (now - since) / (done - then)))
            line = f"{done}/{total} ({done / total:.0%}), {left} left: {note}"
            print(CLEAR_LINE + line if sys.stderr.isatty() else line + "\n", end="", file=sys.stderr, flush=True)


def show_even_if_incomplete(work: Callable[[Progress], Any], show: Callable[[Any], None]) -> None:
    try:
        with progress_meter() as meter:
            report = work(meter)
    except Incomplete as error:
        show(error.report)
        raise
    show(report)


@contextmanager
def progress_meter() -> Iterator[_Meter]:
    try:
        yield _Meter()
    finally:
        print(CLEAR_LINE * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)
