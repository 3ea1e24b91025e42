"""Choosing what confines other people's code."""

import logging
import os
import sys
from pathlib import Path
from typing import Protocol

from feint.core.errors import FeintError, suggest
from feint.submission.contract import Submission

from .bubblewrap import Bubblewrap
from .engine import Engine
from .job import Job, Places
from .probe import NoSandbox
from .supervisor import supervised_command

log = logging.getLogger(__name__)

CONFINED = ("docker", "podman", "bubblewrap")
CHOICES = ("auto", *CONFINED, "none")


class Sandbox(Protocol):
    description: str

    def command(self, job: Job) -> list[str]:
        """Prepare the job's folder, and return the command that runs the supervisor's script."""

    def fault(self) -> str | None:
        """Why no code can start in it now, if that is so."""

    def stop(self, job: Job) -> None:
        """End whatever outlives the command's own processes."""


class Unconfined:
    description = "no sandbox"

    def command(self, job: Job) -> list[str]:
        code, output, temporary = folders = [job.folder / name for name in ("code", "output", "tmp")]
        for folder in folders:
            folder.mkdir()
        places = Places(*map(str, (job.submission.code, code, job.input, output)))
        search = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        return ["env", f"PATH={search}", f"TMPDIR={temporary}", *supervised_command(job, places)]

    def fault(self) -> None:
        """It needs nothing that could stop working."""

    def stop(self, job: Job) -> None:
        """Only its process group can be reached."""


def check_choice(choice: str) -> None:
    if choice not in CHOICES:
        raise FeintError(f"no sandbox '{choice}'; {suggest(choice, CHOICES)}")


def choose_sandbox(submission: Submission, choice: str, gpu: bool = False) -> Sandbox:
    """The first that works. No image is ever pulled, because a stranger chose its name."""
    if choice == "none":
        return Unconfined()
    reasons: list[str] = []
    for name in CONFINED if choice == "auto" else [choice]:
        try:
            sandbox = _working(name, submission.container_gpu if gpu else submission.container, gpu)
        except NoSandbox as error:
            reasons.append(str(error))
            continue
        if reasons:
            log.info("%s: %s", submission.name, "; ".join(reasons))
        return sandbox
    raise NoSandbox(f"it could not be run: {'; '.join(reasons)}. --sandbox none runs it with all your rights")


def _working(name: str, image: str, gpu: bool) -> Sandbox:
    if name == "bubblewrap" and gpu:
        raise NoSandbox("bubblewrap gives no GPU")
    sandbox: Sandbox = Bubblewrap() if name == "bubblewrap" else Engine(name, image, gpu)
    if fault := sandbox.fault():
        raise NoSandbox(fault)
    return sandbox
