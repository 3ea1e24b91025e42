"""Running a submission on one batch, within its limits of time and space."""

import os
import signal
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO

from ..images import Picture, Pixels
from ..label_files import TARGETS_FILE
from ..png import encode_png
from .contract import RESULT_FILE, UNPACKED_BYTES, Submission
from .sandbox import Job, Sandbox

WRITTEN_BYTES = 1 << 30
LOG_LINES = 1000  # the last ones are kept


@dataclass(frozen=True)
class Run:
    output: Path
    seconds: float
    log: str
    failure: str | None  # why the whole batch earns nothing


@dataclass(frozen=True)
class Runner:
    submission: Submission
    sandbox: Sandbox
    eps: int
    time_limit: float

    @contextmanager
    def run(self, images: Mapping[str, Pixels], targets: Mapping[str, int]) -> Iterator[Run]:
        """The batch is written afresh from pixels, so it holds nothing else. The output lasts for the block."""
        with TemporaryDirectory(prefix="feint-", ignore_cleanup_errors=True) as temporary:
            source, output = Path(temporary, "input"), Path(temporary, "output")
            source.mkdir()
            output.mkdir()
            for name, pixels in images.items():
                (source / name).write_bytes(b"".join(encode_png(Picture(pixels))))
            if self.submission.track == "targeted_attack":
                (source / TARGETS_FILE).write_text("".join(f"{name},{targets[name]}\n" for name in images))
            last = [f"{{output}}/{RESULT_FILE}"] if self.submission.track == "defense" else ["{output}", str(self.eps)]
            name = f"feint-{os.urandom(8).hex()}"
            yield self._execute(Job(name, self.submission, source, output, ["{input}", *last]))

    def _execute(self, job: Job) -> Run:
        started = time.monotonic()
        process = subprocess.Popen(
            self.sandbox.command(job), cwd=self.submission.code, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True,
        )  # fmt: skip
        lines: deque[bytes] = deque(maxlen=LOG_LINES)
        listener = Thread(target=_listen, args=(process.stdout, lines), daemon=True)
        listener.start()
        try:
            failure = self._watch(process, started, job)
            seconds = time.monotonic() - started
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            self.sandbox.stop(job)
        listener.join(5)  # unconfined code may leave a process that holds the pipe
        return Run(job.output, seconds, b"".join(lines.copy()).decode(errors="replace"), failure)

    def _watch(self, process: subprocess.Popen[bytes], started: float, job: Job) -> str | None:
        while (left := started + self.time_limit - time.monotonic()) > 0:
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(left, 0.25))
            if _size(job.output) > WRITTEN_BYTES or _size(self.submission.code) > UNPACKED_BYTES + WRITTEN_BYTES:
                return f"it wrote over {WRITTEN_BYTES >> 20} MiB"
            if process.returncode is not None:
                return f"it exited with status {process.returncode}" if process.returncode else None
        return f"it ran past the time limit of {self.time_limit:g} s"


def _listen(pipe: IO[bytes], lines: deque[bytes]) -> None:
    with pipe:
        while line := pipe.readline(1000):
            lines.append(line)


def _size(folder: Path) -> int:
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            with suppress(OSError):
                total += max(4096, Path(parent, name).lstat().st_size)
    return total
