"""Listing what a folder, a zip file or a tar file holds, in bounded memory."""

import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, Self

from feint.core.errors import FeintError

TAR_HEADER_BYTES = 64 << 10  # for one member
TAR_GLOBAL_FIELDS = 100
ZIP_INDEX_BYTES = 64 << 20
LINK_BYTES = 4096


@dataclass(frozen=True)
class Member:
    name: str
    kind: Literal["file", "folder", "symlink", "hardlink", "other"]
    size: int = 0
    open: Callable[[], Any] | None = None  # gives a file's content, until the next member is taken
    target: str = ""  # of a link
    executable: bool = True  # the organisers' unpacking makes every file so


def folder_members(root: Path) -> Iterator[Member]:
    pending = list(root.iterdir())
    while pending:
        path = pending.pop()
        name, facts = path.relative_to(root).as_posix(), path.lstat()
        if stat.S_ISDIR(facts.st_mode):
            yield Member(name, "folder")
            pending += path.iterdir()
        elif stat.S_ISLNK(facts.st_mode):
            yield Member(name, "symlink", target=str(path.readlink()))
        elif stat.S_ISREG(facts.st_mode):
            yield Member(name, "file", facts.st_size, partial(path.open, "rb"), executable=bool(facts.st_mode & 0o111))


def zip_members(path: Path) -> Iterator[Member]:
    with path.open("rb") as file:
        stream: Any = _Rationed(file, ZIP_INDEX_BYTES, "index")
        with zipfile.ZipFile(stream) as archive:  # it reads no more than a member declares
            stream.left = float("inf")
            for info in archive.infolist():
                # Python inflates bzip2 and LZMA without a bound.
                if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise FeintError(f"the archive's {info.filename} must be stored or compressed with deflate")
                if info.is_dir():
                    yield Member(info.filename, "folder")
                elif stat.S_ISLNK(info.external_attr >> 16) and info.file_size < LINK_BYTES:
                    with archive.open(info) as link:
                        yield Member(info.filename, "symlink", target=link.read(LINK_BYTES).decode())
                else:
                    yield Member(info.filename, "file", info.file_size, partial(archive.open, info))


def tar_members(path: Path) -> Iterator[Member]:
    with tarfile.open(path, tarinfo=_BoundedHeader) as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            if info.size < 0 or len(archive.pax_headers) > TAR_GLOBAL_FIELDS:
                raise tarfile.ReadError("invalid header")
            if info.isfile():
                yield Member(info.name, "file", info.size, partial(archive.extractfile, info))
            elif info.issym() or info.islnk():
                yield Member(info.name, "symlink" if info.issym() else "hardlink", target=info.linkname)
            else:
                yield Member(info.name, "folder" if info.isdir() else "other")


class _Rationed:
    """A stream that refuses to give more than `limit` bytes, whatever size an archive declares."""

    def __init__(self, stream: IO[bytes], limit: int, part: str) -> None:
        self.stream, self.left = stream, float(limit)
        self.refusal = f"the archive's {part} is over the limit of {limit:,} bytes"

    def read(self, size: int = -1) -> bytes:
        if size > self.left:
            raise FeintError(self.refusal)
        content = self.stream.read(int(self.left) if size < 0 else size)
        self.left -= len(content)
        return content

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class _BoundedHeader(tarfile.TarInfo):
    """tarfile reads a long name, extended fields or a sparse map whole, at any length."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Self:
        stream = archive.fileobj
        archive.fileobj = _Rationed(stream, TAR_HEADER_BYTES, "header for one file")
        try:
            return super().fromtarfile(archive)
        finally:
            archive.fileobj = stream
