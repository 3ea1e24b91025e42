"""Running a submission on one batch, within its limits of time and space."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..images import Picture, Pixels
from ..png import encode_png
from .contract import RESULT_FILE, TARGETS_FILE, Submission
from .sandbox import Job, Sandbox

WRITTEN_BYTES = 1 << 30  # outputs and messages together
LOG_BYTES = 64 << 10  # kept of the messages' end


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
            source, written = Path(temporary, "input"), Path(temporary, "written")
            source.mkdir()
            (written / "output").mkdir(parents=True)
            for name, pixels in images.items():
                (source / name).write_bytes(b"".join(encode_png(Picture(pixels))))
            if self.submission.track == "targeted_attack":
                (source / TARGETS_FILE).write_text("".join(f"{name},{targets[name]}\n" for name in images))
            last = [f"{{output}}/{RESULT_FILE}"] if self.submission.track == "defense" else ["{output}", str(self.eps)]
            name = f"feint-{os.urandom(8).hex()}"
            yield self._execute(Job(name, self.submission, source, written / "output", ["{input}", *last]))

    def _execute(self, job: Job) -> Run:
        with (job.output.parent / "log").open("a+b") as log:
            started = time.monotonic()
            process = subprocess.Popen(
                self.sandbox.command(job), cwd=self.submission.code, stdin=subprocess.DEVNULL,
                stdout=log, stderr=log, start_new_session=True,
            )  # fmt: skip
            try:
                failure = self._watch(process, started, job.output.parent)
                seconds = time.monotonic() - started
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                self.sandbox.stop(job)
            log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
            text = log.read(LOG_BYTES).decode(errors="replace")
        if not failure and process.returncode:
            last_words = "".join(f": {line[-300:]}" for line in text.strip().splitlines()[-1:])
            failure = f"it exited with status {process.returncode}{last_words}"
        return Run(job.output, seconds, text, failure)

    def _watch(self, process: subprocess.Popen[bytes], started: float, written: Path) -> str | None:
        while (left := started + self.time_limit - time.monotonic()) > 0:
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(left, 0.25))
                return None
            if _size(written) > WRITTEN_BYTES:
                return f"it wrote over {WRITTEN_BYTES >> 20} MiB"
        return f"it ran past the time limit of {self.time_limit:g} s"


def _size(folder: Path) -> int:
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            with suppress(OSError):
                total += max(4096, Path(parent, name).lstat().st_size)
    return total
