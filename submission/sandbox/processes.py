"""Child processes whose output is bounded, and which can always be ended."""

import os
import signal
import subprocess
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Thread
from typing import IO

KEPT_LINES = 1000
LINE_BYTES = 1000  # a longer line counts as several


@contextmanager
def child_process(command: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command with three pipes. It and its process group are killed when the block ends."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    assert process.stdin
    try:
        yield process
    finally:
        if process.returncode is None and hasattr(os, "killpg"):  # Windows has no process groups
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
        process.stdin.close()


class Tail:
    """The last lines from a pipe, which a thread keeps drained."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        self.lines: deque[bytes] = deque(maxlen=KEPT_LINES)
        self.reader = Thread(target=self._read, args=(pipe,), daemon=True)
        self.reader.start()

    def text(self) -> str:
        """Call it once the process has ended."""
        self.reader.join(5)  # unconfined code may leave a process that holds the pipe
        return b"".join(self.lines.copy()).decode(errors="replace")

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while line := pipe.readline(LINE_BYTES):
                self.lines.append(line)
