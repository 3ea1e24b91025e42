"""Predictions kept between runs."""

import json
import logging
import os
import sqlite3
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.metadata import distributions
from pathlib import Path

from feint.core.source_code import source_files

log = logging.getLogger(__name__)

LIBRARIES = ("numpy", "pillow", "onnxruntime", "onnxruntime-gpu", "torch", "timm", "transformers")


@cache
def library_versions() -> dict[str, str]:
    return {name: found.version for name in LIBRARIES for found in distributions(name=name)}


@cache
def _software() -> str:
    """The libraries and all of feint's own code, since a change in either can change a prediction."""
    return sha256(json.dumps(library_versions()).encode() + b"".join(source_files().values())).hexdigest()


def cache_key(*facts: object) -> bytes:
    return sha256(json.dumps([_software(), *facts]).encode()).digest()


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "feint" / "predictions.sqlite"


class Cache:
    """Only ever saves time: if its file fails, scoring goes on without it."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.database: sqlite3.Connection | None = None
        if path:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                self.database = sqlite3.connect(path, timeout=30)
            except (OSError, sqlite3.Error) as error:
                self._give_up(error)
        self._run("CREATE TABLE IF NOT EXISTS predictions (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID", [()])

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        return dict(self._run("SELECT key, value FROM predictions WHERE key = ?", [(key,) for key in keys]))

    def put(self, entries: dict[bytes, bytes]) -> None:
        self._run("INSERT OR REPLACE INTO predictions VALUES (?, ?)", entries.items())

    def forget(self, keys: Iterable[bytes]) -> None:
        self._run("DELETE FROM predictions WHERE key = ?", [(key,) for key in keys])

    def close(self) -> None:
        if self.database:
            self.database.close()
        self.database = None

    def _run(self, statement: str, rows: Iterable[tuple[bytes, ...]]) -> list[tuple[bytes, bytes]]:
        if self.database:
            try:
                with self.database:
                    return [found for row in rows for found in self.database.execute(statement, row)]
            except sqlite3.Error as error:
                self._give_up(error)
        return []

    def _give_up(self, error: Exception) -> None:
        log.warning("going on without the cache %s: %s", self.path, error)
        self.close()
