"""The terminal: tables on stdout, messages and progress on stderr. No text is read as markup."""

import logging
import os
import sys
import textwrap
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ..submission.errors import Incomplete
from ..submission.progress import Progress

if TYPE_CHECKING:
    from ..benchmarks.standings import Standings

CLEAR_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    """One line without control codes, whatever a file name holds."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(text: str) -> None:
    print(CLEAR_LINE * sys.stderr.isatty() + printable(text), file=sys.stderr, flush=True)


def print_report(report: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from ..benchmarks import layout

    console = Console(width=1000, highlight=False)  # a narrow terminal must not cut a figure short
    for content in layout.tables(report):
        figures = range(3, len(content.header) - (report["task"] == "classification"))
        columns = [
            Column(title.replace(" ", "\n", i in figures), justify="right" if i in figures else "left")
            for i, title in enumerate(content.header)
        ]
        table = Table(*columns, box=box.HORIZONTALS, padding=(0, 1, 0, 0), show_edge=False)
        for block in content.blocks:
            for row in block:
                table.add_row(*(Text(printable(cell)) for cell in row), end_section=row is block[-1])
        console.print(Text(printable(content.title), "bold"), table, "")
    print(
        textwrap.fill(layout.legend(report), 100), textwrap.fill(layout.CAVEAT, 100, break_on_hyphens=False), sep="\n\n"
    )


def print_standings(standings: "Standings") -> None:
    for track, title in (("attack", "Attacks"), ("targeted_attack", "Targeted attacks"), ("defense", "Defences")):
        ranking, most = standings.ranking(track), standings.images * len(standings.opponents(track))
        if ranking:
            print(f"{title}, of {most} points")
            for place, (name, score) in enumerate(ranking, 1):
                print(f"{place:>4}. {score:>7} {score / most:>7.1%}  {printable(name)}")


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def show_messages() -> None:
    warnings.filterwarnings("ignore", module="PIL")  # about odd metadata, with no file name
    logger = logging.getLogger("feint")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.WARNING)  # one voice for a team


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
