"""The error that users see."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class FeintError(Exception):
    """A problem that the user can fix. Its message is one line that names the cause."""


class ImageError(FeintError):
    """One image cannot be attacked. The others can."""


class Incomplete(FeintError):
    """Part of the input was bad. The rest is done and written, and `report` tells of it."""

    def __init__(self, message: str, report: Any) -> None:
        super().__init__(message)
        self.report = report

    def __reduce__(self) -> tuple[type, tuple[str, Any]]:
        return type(self), (str(self), self.report)


def cause(error: BaseException) -> str:
    """What another library's exception says, cut to one line."""
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return text.splitlines()[0]


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch says so with a RuntimeError."""
    return isinstance(error, MemoryError) or any(text in str(error) for text in ("can't allocate", "out of memory"))


def suggest(typed: str, choices: Iterable[str]) -> str:
    """The end of an error about an unknown name."""
    from difflib import get_close_matches

    names = sorted(choices)
    close = get_close_matches(typed, names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(names)}"


def check_distinct(kind: str, names: Sequence[str]) -> None:
    if not names:
        raise FeintError(f"name at least one {kind}")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise FeintError(f"two {kind}s are named {twice}; drop or rename one")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f'in a checkout of feint, run: pip install ".[{extra}]"'
        raise FeintError(f"this needs the {extra} extra ({error.name} is missing); {remedy}") from error
