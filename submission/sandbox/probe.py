"""Asking a sandbox's program a short question."""

import subprocess
from collections.abc import Sequence

from feint.core.errors import FeintError, cause

from .processes import Tail, child_process

PROBE_SECONDS = 60


class NoSandbox(FeintError):
    """A sandbox does not work, which is no fault of the submission's."""


def ask(command: Sequence[str]) -> str:
    """Return what a command prints, or raise `NoSandbox` with its complaint."""
    try:
        with child_process(command) as process:
            answer, errors = Tail(process.stdout), Tail(process.stderr)
            status = process.wait(PROBE_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise NoSandbox(f"{command[0]} gave no answer in {PROBE_SECONDS} s") from error
    except FileNotFoundError as error:
        raise NoSandbox(f"{command[0]} is not installed") from error
    except OSError as error:
        raise NoSandbox(f"{command[0]}: {cause(error)}") from error
    if status:
        raise NoSandbox(complaint(errors.text()) or f"{command[0]} exited with status {status}")
    return answer.text()


def fault_of(command: Sequence[str]) -> str | None:
    """Why a command fails, if it does."""
    try:
        ask(command)
    except NoSandbox as error:
        return str(error)
    return None


def complaint(log: str) -> str:
    """The last line of an error message, less Docker's pointer to its help."""
    lines = [line.strip().removesuffix(".") for line in log.splitlines() if line.strip() and "--help" not in line]
    return lines[-1] if lines else ""
