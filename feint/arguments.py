"""What the API's functions share: the forms that their arguments take, and the optional extras."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from feint.submission.errors import missing_extra

PathLike = str | os.PathLike[str]


def as_list(value: Any) -> list[Any]:
    """One thing, a list of things, or names with commas between them."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing_extra(extra, error) from error
