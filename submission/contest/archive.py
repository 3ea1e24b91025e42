"""Opening anyone's submission, as an archive or a folder."""

import re
import shutil
import stat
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
    return ENDING.sub("", path.resolve().name if path.name in ("", "..") else path.name)


@contextmanager
def open_submission(path: Path) -> Iterator[Submission]:
    """A temporary copy, which its code may write in. Unpacking makes every file executable, as the organisers' does."""
    with TemporaryDirectory(prefix="feint-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary, "code").resolve()
        try:
            _copy(path, folder) if path.is_dir() else _unpack(path, folder)
        except FeintError:
            raise
        except Exception as error:  # each compression has errors of its own
            raise FeintError(f"the submission cannot be unpacked: {cause(error)}") from error
        yield Submission.read(submission_name(path), _root(folder))


def _copy(path: Path, folder: Path) -> None:
    _check_members((member.name, member.lstat().st_size) for member in path.rglob("*"))
    shutil.copytree(path, folder, symlinks=True)


def _unpack(path: Path, folder: Path) -> None:
    if not path.is_file():
        raise FeintError(f"{path} does not exist")
    if not ENDING.search(path.name):
        raise FeintError("an archive's name must end in .zip, .tar or .tar.gz")
    if path.stat().st_size > ARCHIVE_BYTES:
        raise FeintError(f"the archive is over the limit of {ARCHIVE_BYTES >> 30} GiB")
    folder.mkdir()
    links = (_unzip if path.suffix == ".zip" else _untar)(path, folder)
    for member in folder.rglob("*"):
        member.chmod(0o755)
    for name, target in links.items():  # last, so that nothing is written through one
        link = folder / name
        if not link.parent.resolve().is_relative_to(folder):
            raise _escapes(name)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)


def _unzip(path: Path, folder: Path) -> dict[str, str]:
    """Unpack all but the symbolic links, and return those."""
    with zipfile.ZipFile(path) as archive:  # it reads no more than a member declares
        members = archive.infolist()
        _check_members((member.filename, member.file_size) for member in members)
        links = {m.filename: m for m in members if stat.S_ISLNK(m.external_attr >> 16) and m.file_size < 4096}
        archive.extractall(folder, [member for member in members if member.filename not in links])
        return {name: archive.read(member).decode() for name, member in links.items()}


def _untar(path: Path, folder: Path) -> dict[str, str]:
    with tarfile.open(path) as archive:
        _check_members((member.name, member.size) for member in archive)
        archive.extractall(folder, [member for member in archive if member.isfile() or member.isdir()], filter="data")
        for member in archive:
            if member.islnk():
                _check_members([(member.linkname, 0)])
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).hardlink_to(folder / member.linkname)
        return {member.name: member.linkname for member in archive if member.issym()}


def _check_members(members: Iterable[tuple[str, int]]) -> None:
    total = 0
    for count, (name, size) in enumerate(members, 1):
        total += size
        if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:  # it splits at both slashes
            raise _escapes(name)
        if total > UNPACKED_BYTES or count > MOST_MEMBERS:
            raise FeintError(f"the submission unpacks to over {UNPACKED_BYTES >> 30} GiB or {MOST_MEMBERS:,} files")


def _escapes(name: str) -> FeintError:
    return FeintError(f"the archive's {name} would land outside its folder")


def _root(folder: Path) -> Path:
    inside = sorted(path for path in folder.iterdir() if path.name != "__MACOSX")
    for root in (folder, *(path for path in inside if len(inside) == 1 and not path.is_symlink())):
        if (root / "metadata.json").exists():
            return root
    found = ", ".join(path.name for path in inside[:4]) or "nothing"
    raise FeintError(f"there is no metadata.json at the root or inside one lone folder; the root holds {found}")
