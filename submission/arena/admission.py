"""Who may enter a contest, settled before any code runs."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from feint.core.errors import FeintError
from feint.core.files import check_destination_path, lies_in
from feint.submission.archive import open_submission, submission_name
from feint.submission.contract import Submission
from feint.submission.sandbox.probe import NoSandbox
from feint.submission.sandbox.running import Failure, Runner

log = logging.getLogger(__name__)

NAME_BYTES = 200


@dataclass(frozen=True)
class Entries:
    runners: list[Runner]
    left_out: dict[str, Failure]  # by name


def check_entries(paths: Sequence[Path], out: Path, secrets: Sequence[Path], overwrite: bool) -> None:
    """`secrets` are the images and labels, which no submission may see."""
    check_destination_path(out)
    names = [submission_name(path) for path in paths]
    for path, name in zip(paths, names, strict=True):
        if not path.exists():
            raise FeintError(f"{path} does not exist")
        if names.count(name) > 1:
            raise FeintError(f"two submissions are named {name}; rename one")
        for secret in (*secrets, out):
            if lies_in(secret, path):
                raise FeintError(f"{secret} lies inside the submission {path}, which could then read it")
    for path in (*paths, *secrets):
        if any(lies_in(path, out / part) for part in ("adversarial", "logs")):
            raise FeintError(f"{path} lies where the contest would write; choose another --out")
    if out.exists() and not (out.is_dir() and (overwrite or not any(out.iterdir()))):
        raise FeintError(f"{out} is not a new or empty folder; use --overwrite to replace the results in it")


def admit(paths: Sequence[Path], stack: ExitStack, runner_for: Callable[[Submission], Runner]) -> Entries:
    """Unpack the submissions for as long as `stack` lasts. One that is invalid or cannot be run is left out."""
    entries = Entries([], {})
    for path in paths:
        name = submission_name(path)
        try:
            _check_name(name)
            entries.runners.append(runner_for(stack.enter_context(open_submission(path))))
        except FeintError as error:
            entries.left_out[name] = Failure("not_run" if isinstance(error, NoSandbox) else "invalid", str(error))
            log.error("%s: %s", path, error)
    return entries


def check_tracks(entries: Entries, has_targets: bool) -> None:
    tracks = {runner.submission.track for runner in entries.runners}
    if "defense" not in tracks or len(tracks) < 2:
        raise FeintError("a contest needs at least one attack and one defence that are valid and can be run")
    if "targeted_attack" in tracks and not has_targets:
        raise FeintError("targeted attacks need the organisers' CSV as --labels, or --targets")


def _check_name(name: str) -> None:
    """A submission's name becomes a folder's, and part of its opponents' log files'."""
    if name in ("", ".", "..") or len(os.fsencode(name)) > NAME_BYTES:
        raise FeintError(f"a submission's name has 1 to {NAME_BYTES} bytes and is not '.' or '..'; rename it")
