"""Messages and progress on the terminal. All of it goes to stderr, and none of it is read as markup."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

CLEAR_LINE = "\r\x1b[K"


def say(text: str) -> None:
    """One line, whatever a file name holds."""
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    print(CLEAR_LINE * sys.stderr.isatty() + line, file=sys.stderr, flush=True)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def show_messages() -> None:
    logger = logging.getLogger("feint")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.INFO)


class _Meter:
    """A line that is redrawn on a terminal, and repeated now and then in a log file."""

    def __init__(self) -> None:
        self.interval = 0.2 if sys.stderr.isatty() else 10.0
        self.stage = ("", 0)
        self.start = self.shown = (time.monotonic(), 0)

    def __call__(self, done: int, total: int, note: str) -> None:
        now = time.monotonic()
        stage = (note.partition(",")[0], total)
        if stage != self.stage:
            self.stage, self.start = stage, (now, done)
        elif now - self.shown[0] >= self.interval and done > self.start[1]:
            self.shown = (now, done)
            left = timedelta(seconds=round((total - done) * (now - self.start[0]) / (done - self.start[1])))
            line = f"{done}/{total} ({done / total:.0%}), {left} left: {note}"
            print(
                CLEAR_LINE + line if sys.stderr.isatty() else line + "\n", end="", file=sys.stderr, flush=True
            )


@contextmanager
def progress_meter() -> Iterator[_Meter]:
    try:
        yield _Meter()
    finally:
        print(CLEAR_LINE * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)
