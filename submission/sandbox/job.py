"""One run of a submission: the folders that it sees, and the space that it may fill."""

import mmap
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from feint.submission.contract import RESULT_FILE, Submission

WRITTEN_BYTES = 1 << 30  # in each folder that it may write in
MOST_PROCESSES = 4096
COPIED_BYTES = 256 << 20  # of a submission, for each run
SHARED_FILE_BYTES = 1 << 20  # a smaller file is always copied
MOST_SHARED_FILES = 200  # each is a mount
ACCOUNT = {"HOME": "/tmp", "USER": "entrant"}  # the user is in no password file there


def unique_name() -> str:
    return f"feint-{os.urandom(8).hex()}"


@dataclass(frozen=True)
class Places:
    """The run's folders, as its code names them."""

    original: str  # copied to `code` before the clock starts
    code: str
    input: str
    output: str


@dataclass(frozen=True)
class Mounts:
    """A confined run's file system. Nothing on the host is writable, so nothing outlasts the run."""

    writable: dict[str, int]  # the size of each tmpfs
    read_only: dict[str, Path]  # what each path shows of the host


@dataclass(frozen=True)
class Job:
    name: str  # random: it names the container, and ends each of the supervisor's messages
    submission: Submission
    eps: int
    images: Sequence[str]
    folder: Path  # temporary, on the host

    @property
    def input(self) -> Path:
        return self.folder / "input"

    @property
    def is_defense(self) -> bool:
        return self.submission.track == "defense"

    @property
    def outputs(self) -> Sequence[str]:
        """The names of the files that the contract asks for."""
        return [RESULT_FILE] if self.is_defense else self.images

    @property
    def confined_places(self) -> Places:
        return Places("/submission", "/code", "/input_images", "/output_data" if self.is_defense else "/output_images")

    def entry_command(self, places: Places) -> list[str]:
        last = [f"{places.output}/{RESULT_FILE}"] if self.is_defense else [places.output, str(self.eps)]
        return [f"./{self.submission.entry_point}", places.input, *last]

    def prepare_mounts(self) -> Mounts:
        """Lay out a confined run. A large submission's largest files are mounted read-only instead of copied."""
        places, code = self.confined_places, self.submission.code
        shared, copied_bytes = _largest_files(code)
        original = self.folder / "original" if shared else code
        if shared:
            shutil.copytree(code, original, symlinks=True, copy_function=os.link)
            for name in shared:
                (original / name).unlink()
        writable = dict.fromkeys(["/tmp", "/dev/shm", places.output], WRITTEN_BYTES)
        return Mounts(
            writable | {places.code: copied_bytes + WRITTEN_BYTES},
            {places.original: original, places.input: self.input}
            | {f"{places.code}/{name}": code / name for name in shared},
        )


def _largest_files(code: Path) -> tuple[list[str], int]:
    """The files to leave out so that the rest is quick to copy, and the memory that the rest takes."""
    paths = [Path(parent, name) for parent, _, names in os.walk(code) for name in names]
    sizes = {path: -(-path.lstat().st_size // mmap.PAGESIZE) * mmap.PAGESIZE for path in paths}
    largest: list[str] = []
    rest = sum(sizes.values())
    for path in sorted(paths, key=lambda path: (-sizes[path], path)):
        if rest <= COPIED_BYTES or sizes[path] < SHARED_FILE_BYTES or len(largest) == MOST_SHARED_FILES:
            break
        name = path.relative_to(code).as_posix()
        # The name goes on an engine's command line, where a colon would start the mount's options.
        if name.isprintable() and ":" not in name:
            largest.append(name)
            rest -= sizes[path]
    return largest, rest
