"""Who may enter a contest, settled before any code runs."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ..submission.contest.archive import open_submission, submission_name
from ..submission.contest.contract import Submission
from ..submission.errors import FeintError

log = logging.getLogger(__name__)


def check_entries(paths: Sequence[Path], out: Path, secrets: Sequence[Path], overwrite: bool) -> None:
    """`secrets` are the images and labels, which no submission may see."""
    names = [submission_name(path) for path in paths]
    for path, name in zip(paths, names, strict=True):
        if not path.exists():
            raise FeintError(f"{path} does not exist")
        if names.count(name) > 1:
            raise FeintError(f"two submissions are named {name}; rename one")
        for secret in (*secrets, out):
            if secret.resolve().is_relative_to(path.resolve()):
                raise FeintError(f"{secret} lies inside the submission {path}, which could then read it")
    for path in (*paths, *secrets):
        if any(path.resolve().is_relative_to((out / part).resolve()) for part in ("adversarial", "logs")):
            raise FeintError(f"{path} lies where the contest would write; choose another --out")
    if out.exists() and not (out.is_dir() and (overwrite or not any(out.iterdir()))):
        raise FeintError(f"{out} is not a new or empty folder; use --overwrite to replace the results in it")


def admit(paths: Sequence[Path], stack: ExitStack, has_targets: bool) -> list[Submission]:
    """Unpack them for as long as `stack` lasts. An invalid one is named and left out."""
    admitted = []
    for path in paths:
        try:
            admitted.append(stack.enter_context(open_submission(path)))
        except FeintError as error:
            log.error("%s: %s", path, error)
    tracks = {submission.track for submission in admitted}
    if "defense" not in tracks or len(tracks) < 2:
        raise FeintError("a contest needs at least one valid attack and one valid defence")
    if "targeted_attack" in tracks and not has_targets:
        raise FeintError("targeted attacks need the organisers' CSV as --labels, or --targets")
    return admitted
