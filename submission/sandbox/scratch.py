"""Temporary folders that are removed whatever was put in them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from feint.core.errors import cause

log = logging.getLogger(__name__)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A new folder that only the user can enter."""
    folder = Path(mkdtemp(prefix="feint-")).resolve()
    try:
        yield folder
    finally:
        try:
            remove_tree(folder)
        except OSError as error:
            log.warning("cannot remove %s: %s", folder, cause(error))


def remove_tree(root: Path) -> None:
    """Remove a tree of any depth and with any permissions, and follow no link.

    Each folder moves up to the root before it is emptied, so nothing recurses and no path grows too long.
    """
    root.chmod(0o700)
    shelf = Path(mkdtemp(dir=root))
    places = (shelf / str(number) for number in count())
    pending = [path for path in root.iterdir() if path != shelf]
    while pending:
        path = pending.pop()
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            continue
        path.chmod(0o700)
        pending += [_shelve(child, next(places)) for child in list(path.iterdir())]
        path.rmdir()
    shelf.rmdir()
    root.rmdir()


def _shelve(path: Path, place: Path) -> Path:
    if not path.is_symlink() and path.is_dir():
        path.chmod(0o700)  # moving a folder writes in it
    return path.rename(place)
