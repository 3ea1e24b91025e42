"""Whether a folder may take a new run, or go on with an old one. Nothing in it is ever thrown away."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from feint.core.errors import FeintError, cause
from feint.core.files import check_destination_path

from . import checkpoint
from .checkpoint import Checkpoint
from .schedule import Schedule

log = logging.getLogger(__name__)

GROUPS = "groups.json"  # marks a folder of few-shot runs
LOCK = ".lock"


@contextmanager
def locked(run: Path) -> Iterator[None]:
    """Keep other runs out of the folder. The system releases the lock if this process is killed."""
    check_destination_path(run)
    is_new = not run.exists()
    if not (is_new or _has_mark(run) or (run.is_dir() and not any(run.glob("[!.]*")))):
        raise FeintError(f"{run} exists and is not a run folder; choose a new or empty folder")
    lock = filelock.FileLock(run / LOCK)
    try:
        run.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FeintError(f"cannot write {run}: {cause(error)}") from error
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise FeintError(f"{run} is in use by another run; wait for it to end, or choose another folder") from None
    except (NotImplementedError, OSError) as error:  # some clusters' file systems have no locks
        log.warning("cannot lock %s, so start no second run in it: %s", run, cause(error))
    try:
        yield
    finally:
        with suppress(OSError):
            if is_new and all(path.name == LOCK for path in run.iterdir()):  # it failed before its first step
                (run / LOCK).unlink(missing_ok=True)
                run.rmdir()
        lock.release()


def _has_mark(run: Path) -> bool:
    return any((run / mark).exists() for mark in (checkpoint.NAME, GROUPS))


def holds_run(run: Path, mark: str, resume: bool) -> bool:
    """Whether `run` holds the file `mark`, and so a run to go on with."""
    if not (run / mark).exists():
        if _has_mark(run):
            raise FeintError(f"{run} holds a run of another recipe or other photos; choose another folder")
        return False
    if not resume:
        raise FeintError(f"{run} already holds a run; use --resume to go on with it, or choose another folder")
    return True


def stored_recipe(run: Path) -> dict[str, Any]:
    """The table of the run in this folder, if there is one."""
    return Checkpoint.load(run).recipe.table() if (run / checkpoint.NAME).is_file() else {}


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
