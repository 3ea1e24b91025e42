"""Whether a folder may take a new run, or go on with an old one. Nothing in it is ever thrown away."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..submission.errors import FeintError
from . import checkpoint
from .checkpoint import Checkpoint
from .schedule import Schedule

GROUPS = "groups.json"  # marks a folder of few-shot runs


def holds_run(run: Path, mark: str, resume: bool) -> bool:
    """Whether `run` holds the file `mark`, and so a run to go on with."""
    if not (run / mark).exists():
        if any((run / other).exists() for other in (checkpoint.NAME, GROUPS)):
            raise FeintError(f"{run} holds a run of another recipe or other photos; choose another folder")
        if run.exists() and (not run.is_dir() or any(run.glob("[!.]*"))):
            raise FeintError(f"{run} exists and is not a run folder; choose a new or empty folder")
        return False
    if not resume:
        raise FeintError(f"{run} already holds a run; use --resume to go on with it, or choose another folder")
    return True


def earlier_checkpoint(run: Path, recipe: Schedule, resume: bool) -> Checkpoint | None:
    """What to go on from, or None for a new run."""
    if not holds_run(run, checkpoint.NAME, resume):
        return None
    earlier = Checkpoint.load(run)
    for key, was, now in _differences(earlier.recipe.table(), recipe.table()):
        if key.partition(".")[0] not in ("steps", "validation"):  # the photos kept out stay as they were
            raise FeintError(f"cannot resume {run}: its {key} is {was}, not {now}; repeat the options that started it")
    if recipe.steps < earlier.step:
        raise FeintError(f"cannot resume {run}: it has done {earlier.step} steps, more than {recipe.steps}")
    return earlier


def _differences(was: Any, now: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    if isinstance(was, dict) and isinstance(now, dict):
        for name in was | now:
            yield from _differences(was.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif was != now:
        yield key, was, now
