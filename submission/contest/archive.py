"""Opening anyone's submission, as an archive or a folder."""

import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from ..errors import FeintError, cause
from .contract import ARCHIVE_BYTES, UNPACKED_BYTES, Submission

MOST_MEMBERS = 200_000
ENDING = re.compile(r"\.(zip|tar|tar\.gz)$")


def submission_name(path: Path) -> str:
    return ENDING.sub("", path.absolute().name)


@contextmanager
def open_submission(path: Path) -> Iterator[Submission]:
    """An archive is unpacked into a temporary folder, with every file executable, as the organisers do."""
    if path.is_dir():
        yield Submission.read(submission_name(path), _root(path.absolute()))
        return
    if not path.is_file():
        raise FeintError(f"{path} does not exist")
    if not ENDING.search(path.name):
        raise FeintError("an archive's name must end in .zip, .tar or .tar.gz")
    if path.stat().st_size > ARCHIVE_BYTES:
        raise FeintError(f"the archive is over the limit of {ARCHIVE_BYTES >> 30} GiB")
    with TemporaryDirectory(prefix="feint-") as temporary:
        folder = Path(temporary, "code")
        folder.mkdir()
        try:
            (_unzip if path.suffix == ".zip" else _untar)(path, folder)
        except FeintError:
            raise
        except Exception as error:  # each compression has errors of its own
            raise FeintError(f"the archive cannot be unpacked: {cause(error)}") from error
        for member in folder.rglob("*"):
            if not member.is_symlink():
                member.chmod(0o755)
        yield Submission.read(submission_name(path), _root(folder))


def _unzip(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:  # it reads no more than a member declares, and makes no links
        _check_members((member.filename, member.file_size) for member in archive.infolist())
        archive.extractall(folder)


def _untar(path: Path, folder: Path) -> None:
    with tarfile.open(path) as archive:
        _check_members((member.name, member.size) for member in archive)
        # Older Pythons' filter can be led outside by chains of links, so none may be unpacked.
        if link := next((member for member in archive if not (member.isfile() or member.isdir())), None):
            raise FeintError(f"the archive's {link.name} is a link or a device; pack the file itself (tar -h)")
        archive.extractall(folder, filter="data")


def _check_members(members: Iterable[tuple[str, int]]) -> None:
    total = 0
    for count, (name, size) in enumerate(members, 1):
        total += size
        if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:  # it splits at both slashes
            raise FeintError(f"the archive's {name} would land outside its folder")
        if total > UNPACKED_BYTES or count > MOST_MEMBERS:
            raise FeintError(f"the archive unpacks to over {UNPACKED_BYTES >> 30} GiB or {MOST_MEMBERS:,} files")


def _root(folder: Path) -> Path:
    inside = [path for path in folder.iterdir() if path.name != "__MACOSX"]
    wrappers = [path for path in inside if path.is_dir() and not path.is_symlink()]
    for root in (folder, *(wrappers if len(wrappers) == 1 else ())):
        if (root / "metadata.json").exists():
            return root
    raise FeintError("there is no metadata.json at the root or inside one wrapping folder")
