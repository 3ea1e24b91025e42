"""Opening anyone's submission, as an archive or a folder."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath

from feint.core.errors import FeintError, cause
from feint.submission.sandbox.scratch import temporary_folder

from .contract import ARCHIVE_BYTES, UNPACKED_BYTES, Submission
from .members import Member, folder_members, tar_members, zip_members

MOST_MEMBERS = 200_000
MOST_DEPTH = 100
PATH_BYTES = 1024
ENDING = re.compile(r"\.(zip|tar|tar\.gz)\Z")


def submission_name(path: Path) -> str:
    return ENDING.sub("", path.resolve().name if path.name in ("", "..") else path.name)


@contextmanager
def open_submission(path: Path) -> Iterator[Submission]:
    """Unpack or copy a submission into a temporary folder, which lasts for the block."""
    with temporary_folder() as temporary:
        try:
            _Unpacker(temporary / "code").unpack(_members(path))
            submission = Submission.read(submission_name(path), _root(temporary / "code"))
        except FeintError:
            raise
        except Exception as error:  # each compression has errors of its own
            raise FeintError(f"the submission cannot be unpacked: {cause(error)}") from error
        yield submission


def _members(path: Path) -> Iterator[Member]:
    if path.is_dir():
        return folder_members(path)
    if not path.is_file():
        raise FeintError(f"{path} does not exist")
    if not ENDING.search(path.name):
        raise FeintError("an archive's name must end in .zip, .tar or .tar.gz")
    if path.stat().st_size > ARCHIVE_BYTES:
        raise FeintError(f"the archive is over the limit of {ARCHIVE_BYTES >> 30} GiB")
    return zip_members(path) if path.name.endswith(".zip") else tar_members(path)


class _Unpacker:
    """Writes members into a new folder, within the limits. All can read them, since a container's user varies."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders = {root.parent}
        self.members = self.bytes = 0

    def unpack(self, members: Iterable[Member]) -> None:
        self._make_folder(self.root, listed=True)
        symlinks = {}
        for member in members:
            path = self._place(member.name)
            self._make_folder(path.parent)
            self._count(member.size)
            if member.kind == "folder":
                self._make_folder(path, listed=True)
            elif member.kind == "symlink":
                symlinks[path] = member.target
            elif member.kind == "hardlink":
                self._link(path, self._place(member.target))
            elif member.open:
                path.unlink(missing_ok=True)
                with member.open() as content, path.open("xb") as file:
                    shutil.copyfileobj(content, file)
                path.chmod(0o755 if member.executable else 0o644)
        for path, target in symlinks.items():  # after every folder and file, so nothing is written through one
            path.symlink_to(target)

    def _link(self, path: Path, original: Path) -> None:
        if path != original:
            self._count(original.stat().st_size, members=0)  # each run's copy holds it twice
            path.unlink(missing_ok=True)
            path.hardlink_to(original)

    def _place(self, name: str) -> Path:
        parts = PureWindowsPath(name).parts  # it splits at both slashes
        if PureWindowsPath(name).anchor or ".." in parts:
            raise FeintError(f"the archive's {name} would land outside its folder")
        if len(parts) > MOST_DEPTH or len(name.encode(errors="replace")) > PATH_BYTES:
            raise FeintError(f"the path {name[:40]}... is over {MOST_DEPTH} folders deep or {PATH_BYTES:,} bytes long")
        return self.root / PurePosixPath(name)

    def _make_folder(self, path: Path, listed: bool = False) -> None:
        if path not in self.folders:
            self._make_folder(path.parent)
            self._count(0, members=0 if listed else 1)
            path.mkdir(exist_ok=True)
            path.chmod(0o755)
            self.folders.add(path)

    def _count(self, size: int, members: int = 1) -> None:
        self.members += members
        self.bytes += size
        if self.bytes > UNPACKED_BYTES or self.members > MOST_MEMBERS:
            raise FeintError(f"the submission unpacks to over {UNPACKED_BYTES >> 30} GiB or {MOST_MEMBERS:,} files")


def _root(folder: Path) -> Path:
    inside = sorted(path for path in folder.iterdir() if path.name != "__MACOSX")
    for root in (folder, *(path for path in inside if len(inside) == 1 and not path.is_symlink())):
        if (root / "metadata.json").exists():
            return root
    found = ", ".join(path.name for path in inside[:4]) or "nothing"
    raise FeintError(f"there is no metadata.json at the root or inside one lone folder; the root holds {found}")
