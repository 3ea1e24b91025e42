"""Reading text that people typed, and writing files that appear whole or not at all."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .errors import FeintError, cause

TEXT_LIMIT = 200_000_000  # a row for each of ImageNet's training images takes a quarter of it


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


def write_whole(path: Path, parts: Iterable[bytes], *, durable: bool = False) -> None:
    """Write beside `path`, then rename. A `durable` file also survives a power cut."""
    partial = path.with_name(f".feint-{os.urandom(8).hex()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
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


def remove_partial_files(folder: Path, before: float) -> None:
    """Clear what a killed run left behind. Newer ones belong to a run that is still going."""
    for partial in folder.rglob(".feint-*.part"):
        with suppress(OSError):
            if partial.stat().st_mtime < before:
                partial.unlink()


def not_ours(path: Path, remedy: str = "use --overwrite to replace it") -> FeintError:
    return FeintError(f"{path} exists and feint did not make it; {remedy}")
