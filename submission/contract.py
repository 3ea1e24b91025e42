"""The organisers' rules, and a submission's `metadata.json`."""

import json
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from feint.core.errors import FeintError, cause, suggest

TRACKS = ("attack", "targeted_attack", "defense")
BATCH = 100
SECONDS_A_BATCH = 500.0
MEMORY_BYTES = 24 << 30
CPUS = 3.75
ARCHIVE_BYTES = 8 << 30
UNPACKED_BYTES = 16 << 30
RESULT_BYTES = 10_000
RESULT_FILE = "result.csv"


@dataclass(frozen=True)
class Submission:
    name: str
    code: Path  # the folder that holds metadata.json
    track: str
    container: str
    container_gpu: str
    entry_point: str

    @classmethod
    def read(cls, name: str, code: Path) -> "Submission":
        try:
            table = json.loads(read_bounded(code / "metadata.json", 1 << 20).decode())
        except (ValueError, RecursionError) as error:  # the organisers' reader takes no byte-order mark either
            raise FeintError(f"metadata.json is not plain UTF-8 JSON: {cause(error)}") from error
        keys = ("type", "container", "container_gpu", "entry_point")
        missing = [
            key for key in keys if not (isinstance(table, dict) and isinstance(table.get(key), str) and table[key])
        ]
        if missing:
            raise FeintError(f"metadata.json lacks the text of {', '.join(missing)}")
        submission = cls(name, code, *(table[key] for key in keys))
        submission._check()
        return submission

    def _check(self) -> None:
        if self.track not in TRACKS:
            raise FeintError(f"metadata.json: no type '{self.track}'; {suggest(self.track, TRACKS)}")
        check_image_name(self.container)
        check_image_name(self.container_gpu)
        entry = self.code / self.entry_point
        if not self.entry_point.isprintable() or not os.path.isfile(entry):  # noqa: PTH113 (it never raises)
            raise FeintError(f"the entry point '{self.entry_point}' is not a file in the submission")
        if Path(self.entry_point).is_absolute() or not entry.resolve().is_relative_to(self.code.resolve()):
            raise FeintError(f"the entry point '{self.entry_point}' lies outside the submission")
        if not os.access(entry, os.X_OK):
            raise FeintError(f"the entry point '{self.entry_point}' is not executable; run chmod +x on it")
        with entry.open("rb") as file:
            first = file.readline(1000)
        if not first.startswith((b"#!", b"\x7fELF")):
            raise FeintError(f"the entry point '{self.entry_point}' must start with a line such as #!/bin/sh")
        if first.startswith(b"#!") and first.endswith(b"\r\n"):
            raise FeintError(f"the entry point '{self.entry_point}' has Windows line endings; save it with LF")


def check_image_name(name: str) -> None:
    """It goes on a `docker run` line, where it must not pass for an option."""
    if not re.fullmatch(r"[a-zA-Z0-9][\w.:@/-]*", name, re.ASCII):
        raise FeintError(f"'{name}' is not the name of a container image")


def check_time_limit(seconds: float) -> None:
    if not seconds > 0:
        raise FeintError(f"the time limit is a number of seconds above 0, not {seconds:g}")


def read_bounded(path: Path, limit: int) -> bytes:
    """A file that other people's code made. A link could lead to the user's files, and a pipe could hang."""
    try:
        facts = path.lstat()
        if not stat.S_ISREG(facts.st_mode):
            raise FeintError(f"{path.name} is not a regular file")
        if facts.st_size > limit:
            raise FeintError(f"{path.name} is over the limit of {limit:,} bytes")
        with path.open("rb") as file:
            return file.read(limit)
    except FileNotFoundError:
        raise FeintError(f"{path.name} is missing") from None
    except OSError as error:
        raise FeintError(f"cannot read {path.name}: {cause(error)}") from error
