"""Commands that run other people's code with no network, read-only input and no sight of the user's files."""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..errors import FeintError, suggest
from ..parallel import usable_cores
from .contract import Submission

log = logging.getLogger(__name__)

CHOICES = ("auto", "docker", "podman", "bubblewrap", "none")
ACCOUNT = {"HOME": "/tmp", "USER": "entrant"}  # the user is in no password file there
SCRATCH_BYTES = 1 << 30  # of /tmp


class NoSandbox(FeintError):
    """Nothing here can confine a submission."""


@dataclass(frozen=True)
class Job:
    name: str  # unique, so that a container can be killed
    submission: Submission
    source: Path
    output: Path
    arguments: Sequence[str]  # with {input} and {output} for the two folders

    @property
    def inner_output(self) -> str:
        return "/output_data" if self.submission.track == "defense" else "/output_images"

    def mounts(self) -> list[tuple[Path, str, bool]]:
        """Each folder, where the code sees it, and whether it may write there."""
        return [
            (self.submission.code, "/code", True),
            (self.source, "/input_images", False),
            (self.output, self.inner_output, True),
        ]

    def command(self, confined: bool = True) -> list[str]:
        folders = (
            {"input": "/input_images", "output": self.inner_output}
            if confined
            else {"input": self.source, "output": self.output}
        )
        return [f"./{self.submission.entry_point}", *(argument.format_map(folders) for argument in self.arguments)]


class Sandbox(Protocol):
    description: str

    def command(self, job: Job) -> list[str]: ...

    def stop(self, job: Job) -> None:
        """End whatever outlives the command's own processes."""


class Engine:
    """Docker or Podman, in the submission's own image and with the organisers' limits."""

    def __init__(self, program: str, image: str, gpu: bool) -> None:
        self.program, self.image, self.gpu = program, image, gpu
        self.description = f"{program}, in {image}"

    def command(self, job: Job) -> list[str]:
        podman = self.program == "podman"
        options = ["--rm", "--pull=never", f"--name={job.name}", "--network=none", "--workdir=/code"]
        options += ["--cap-drop=ALL", "--security-opt=no-new-privileges", "--log-driver=none", "--pids-limit=4096"]
        options += ["--memory=24g", f"--cpus={min(4, usable_cores())}", f"--user={os.getuid()}:{os.getgid()}"]
        options += [f"--env={key}={value}" for key, value in ACCOUNT.items()]
        options += ["--userns=keep-id"] if podman and os.getuid() else []
        options += ["--device=nvidia.com/gpu=all" if podman else "--gpus=all"] if self.gpu else []
        options += [f"--volume={outer}:{inner}:{'rw' if writable else 'ro'}" for outer, inner, writable in job.mounts()]
        return [self.program, "run", *options, self.image, *job.command()]

    def stop(self, job: Job) -> None:
        _succeeds([self.program, "rm", "--force", job.name])


class Bubblewrap:
    """No image: the code sees the system's programs and libraries, and the Python that runs feint."""

    description = "bubblewrap, with this Python in place of the submission's image"

    def system(self) -> list[str]:
        """The options that make a root folder."""
        roots = {"/", "/usr", "/usr/local", sys.prefix, sys.base_prefix}
        shown = [Path(root, part) for root in roots for part in ("bin", "sbin", "lib", "lib32", "lib64", "libexec")]
        shown += map(Path, ("/usr/share", "/etc/alternatives", "/etc/ld.so.cache", "/sys/devices/system/cpu"))
        packages = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
        shown += [Path(sys.prefix, "pyvenv.cfg"), *map(Path, packages)]
        options = [part for path in sorted(set(shown)) for part in ("--ro-bind-try", str(path), str(path))]
        search = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
        return [*options, "--setenv", "PATH", search, "--setenv", "PYTHONPATH", ":".join(packages)]

    def prefix(self) -> list[str]:
        confined = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--clearenv"]
        scratch = ["--size", str(SCRATCH_BYTES), "--tmpfs", "/tmp"]  # first, since a Python may live under /tmp
        confined += [part for pair in ACCOUNT.items() for part in ("--setenv", *pair)]
        return [*confined, *scratch, *self.system(), "--proc", "/proc", "--dev", "/dev"]

    def works(self) -> bool:
        return _succeeds([*self.prefix(), "true"])

    def command(self, job: Job) -> list[str]:
        binds = [("--bind" if writable else "--ro-bind", str(outer), inner) for outer, inner, writable in job.mounts()]
        options = [part for bind in binds for part in bind]
        return [*self.prefix(), *options, "--remount-ro", "/", "--chdir", "/code", *job.command()]

    def stop(self, job: Job) -> None:
        """Its processes end with their namespace."""


class Unconfined:
    description = "no sandbox"

    def command(self, job: Job) -> list[str]:
        search = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        return ["env", f"PATH={search}", *job.command(confined=False)]

    def stop(self, job: Job) -> None:
        """Only its process group can be reached."""


def check_choice(choice: str) -> None:
    if choice not in CHOICES:
        raise FeintError(f"no sandbox '{choice}'; {suggest(choice, CHOICES)}")


def choose_sandbox(submission: Submission, choice: str, gpu: bool = False) -> Sandbox:
    """The first that works. No image is ever pulled, because a stranger chose its name."""
    if choice == "none":
        return Unconfined()
    image = submission.container_gpu if gpu else submission.container
    reasons = []
    for program in ("docker", "podman") if choice == "auto" else {choice} - {"bubblewrap"}:
        if not shutil.which(program):
            reasons.append(f"{program} is not installed")
        elif not _succeeds([program, "image", "inspect", image]):
            reasons.append(f"{program} is not running or lacks the image {image}")
        elif not _succeeds([program, "run", "--rm", "--pull=never", "--network=none", "--entrypoint=true", image]):
            reasons.append(f"{program} cannot start {image}")
        else:
            return Engine(program, image, gpu)
    if choice in ("auto", "bubblewrap"):
        if not gpu and Bubblewrap().works():
            if reasons:
                log.info("%s: %s", submission.name, "; ".join(reasons))
            return Bubblewrap()
        reasons.append("bubblewrap gives no GPU" if gpu else "bubblewrap is not installed or not allowed")
    raise NoSandbox(f"the run was not done: {'; '.join(reasons)}. --sandbox none runs it with all your rights")


def _succeeds(command: list[str]) -> bool:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
