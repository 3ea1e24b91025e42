"""Reading text that people typed, and writing files that appear whole or not at all."""

import math
import os
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .errors import FeintError, cause

TEXT_LIMIT = 200_000_000  # a row for each of ImageNet's training images takes a quarter of it
PARTIAL_FILES = ".feint-*.part"
ABANDONED_SECONDS = 3600  # after which nobody is still writing a partial file


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(TEXT_LIMIT + 1)
    except UnicodeDecodeError as error:
        raise FeintError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise FeintError(f"cannot read {path}: {cause(error)}") from error
    if len(text) > TEXT_LIMIT:
        raise FeintError(f"{path} is over the limit of {TEXT_LIMIT // 10**6} million characters")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib  # only now: it would add a millisecond to every attack

    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise FeintError(f"{path} is not valid TOML: {error}") from error


def check_destination_path(path: Path) -> None:
    """Refuse a path that nothing could be written to, such as a link that loops or one that leads through a file."""
    if blocker := next(filter(os.path.isfile, path.parents), None):
        raise FeintError(f"cannot write {path}: {blocker} is not a folder")
    try:
        with suppress(FileNotFoundError):
            path.stat()
    except OSError as error:
        raise FeintError(f"cannot write {path}: {cause(error)}") from error


def check_destination_file(path: Path) -> None:
    check_destination_path(path)
    if path.is_dir():
        raise FeintError(f"{path} is a folder; name a file")


def lies_in(path: Path, folder: Path) -> bool:
    """Whether it is `folder` or inside it, links followed. `Path.resolve` would raise at one that loops."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def write_whole(path: Path, parts: Iterable[bytes], *, durable: bool = False) -> None:
    """Write beside `path`, then rename. A `durable` write survives a power cut, and clears what killed ones left."""
    prefix = f".feint-{zlib.crc32(os.fsencode(path.name)):08x}"
    partial = path.with_name(f"{prefix}{os.urandom(8).hex()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if durable:
            _remove(path.parent.glob(f"{prefix}*.part"), before=math.inf)
            _remove(path.parent.glob(PARTIAL_FILES), before=time.time() - ABANDONED_SECONDS)
        file = partial.open("xb")
        try:
            with file:
                file.writelines(parts)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise FeintError(f"cannot write {path}: {cause(error)}") from error


def write_text(path: Path, text: str) -> None:
    write_whole(path, [text.encode(errors="backslashreplace")], durable=True)


def remove_partial_files(folder: Path, before: float) -> None:
    """Clear what a killed run left behind. Newer ones belong to a run that is still going."""
    _remove(folder.rglob(PARTIAL_FILES), before)


def _remove(partials: Iterable[Path], before: float) -> None:
    for partial in partials:
        with suppress(OSError):
            if partial.stat().st_mtime < before:
                partial.unlink()


def not_ours(path: Path, remedy: str = "use --overwrite to replace it") -> FeintError:
    return FeintError(f"{path} exists and feint did not make it; {remedy}")
