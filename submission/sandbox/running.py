"""Running a submission on one batch, and telling its failures from the sandbox's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from feint.core.errors import cause
from feint.data.images import Picture, Pixels
from feint.data.label_files import TARGETS_FILE
from feint.data.png import encode_png
from feint.submission.contract import Submission

from .choice import Sandbox
from .job import Job, unique_name
from .probe import complaint
from .scratch import temporary_folder
from .supervisor import Outcome, supervise


@dataclass(frozen=True)
class Failure:
    """What went wrong. `not_run` is the sandbox's fault, and every other kind the submission's."""

    kind: Literal["invalid", "not_run", "time_limit", "exit", "output"]
    message: str


@dataclass(frozen=True)
class Run:
    output: Path  # the contract's files, as far as they were written
    listing: Sequence[str]  # the names in its output folder
    seconds: float | None  # None if it could not be run
    log: str
    failure: Failure | None


@dataclass(frozen=True)
class Runner:
    submission: Submission
    sandbox: Sandbox
    eps: int
    time_limit: float

    @contextmanager
    def run(self, images: Mapping[str, Pixels], targets: Mapping[str, int]) -> Iterator[Run]:
        """Run a fresh copy of the submission. The output lasts for the block."""
        with temporary_folder() as folder:
            job = Job(unique_name(), self.submission, self.eps, list(images), folder)
            _write_batch(job, images, targets)
            output = folder / "received"
            output.mkdir()
            try:
                outcome = supervise(self.sandbox.command(job), job, self.time_limit, output)
            except OSError as error:
                outcome = Outcome(log=cause(error))
            finally:
                self.sandbox.stop(job)
            failure = self._failure(outcome)
            seconds = None if failure and failure.kind == "not_run" else outcome.seconds
            yield Run(output, outcome.listing, seconds, outcome.log, failure)

    def _failure(self, outcome: Outcome) -> Failure | None:
        # Never by exit status: an engine's own are 125 to 127, and a submission can give those too.
        if not outcome.started:
            return Failure("not_run", f"it could not be run: {complaint(outcome.log) or 'the sandbox did not start'}")
        if not outcome.complete and (fault := self.sandbox.fault()):
            return Failure("not_run", f"it could not be run: {fault}")
        if outcome.timed_out:
            return Failure("time_limit", f"it ran past the time limit of {self.time_limit:g} s")
        if outcome.status:
            return Failure("exit", f"it exited with status {outcome.status}")
        if outcome.status is None or not outcome.complete:
            return Failure("exit", "it broke off before its output was read")
        return None


def _write_batch(job: Job, images: Mapping[str, Pixels], targets: Mapping[str, int]) -> None:
    """Write the input afresh from pixels, so that it holds nothing else."""
    job.input.mkdir()
    for name, pixels in images.items():
        (job.input / name).write_bytes(b"".join(encode_png(Picture(pixels))))
    if job.submission.track == "targeted_attack":
        (job.input / TARGETS_FILE).write_bytes("".join(f"{name},{targets[name]}\n" for name in images).encode())
    for path in (job.input, *job.input.iterdir()):  # a container's user varies, and has no special rights
        path.chmod(0o755 if path == job.input else 0o644)
