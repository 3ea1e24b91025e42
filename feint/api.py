"""One function for each command. Each imports what it needs, so that `import feint` stays instant."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .submission.errors import FeintError
from .submission.progress import Progress, silent

if TYPE_CHECKING:
    from PIL.Image import Image

    from .submission.folder import AttackReport
    from .submission.generator import Generator
    from .submission.images import Pixels

    Images = TypeVar("Images", Image, Pixels, list[Image], list[Pixels])

PathLike = str | os.PathLike[str]


@overload
def attack(
    source: PathLike,
    output: PathLike,
    *,
    eps: float | str = ...,
    generator: PathLike = ...,
    device: str = ...,
    overwrite: bool = ...,
    resume: bool = ...,
    progress: Progress = ...,
) -> AttackReport: ...
@overload
def attack(
    source: Images, *, eps: float | str = ..., generator: PathLike = ..., device: str = ...
) -> Images: ...
def attack(
    source: Any,
    output: PathLike | None = None,
    *,
    eps: float | str = 16,
    generator: PathLike = "default",
    device: str = "auto",
    overwrite: bool = False,
    resume: bool = False,
    progress: Progress = silent,
) -> Any:
    """Perturb a folder into `output`, or return perturbed copies of PIL images or uint8 arrays."""
    from .submission.budget import parse_eps
    from .submission.folder import attack_folder
    from .submission.generator import find_generator
    from .submission.memory import attack_images

    levels = parse_eps(eps)
    if isinstance(source, str | os.PathLike) != (output is not None):
        raise FeintError("attack takes an input and an output folder, or images and no output")
    path = find_generator(os.fspath(generator))
    method = _load_generator(path.absolute(), device, path.stat().st_mtime_ns)
    if output is None:
        return attack_images(method, source, levels)
    folders = Path(source), Path(output)
    return attack_folder(method, *folders, levels, overwrite=overwrite, resume=resume, progress=progress)


@lru_cache(maxsize=4)
def _load_generator(path: Path, device: str, modified: int) -> Generator:
    from .submission.generator import Generator

    return Generator(path, device)


def train(
    recipe: PathLike,
    images: PathLike,
    out: PathLike,
    *,
    settings: Sequence[str] = (),
    resume: bool = False,
    device: str = "auto",
    compile: bool = False,
    progress: Progress = silent,
) -> None:
    """Train a generator into the run folder `out`. Each of `settings` is `KEY=VALUE`."""
    with train_extra():
        from .training import loop
        from .training.recipe import load_recipe

    chosen = load_recipe(os.fspath(recipe), settings)
    loop.train(
        chosen, Path(images), Path(out), resume=resume, device=device, compile=compile, progress=progress
    )


def export(run: PathLike, file: PathLike, *, overwrite: bool = False) -> None:
    """Write a run's generator as one ONNX file."""
    with train_extra():
        from .training.export import export

    export(Path(run), Path(file), overwrite=overwrite)


@contextmanager
def train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        hint = 'in a checkout of feint, run: pip install ".[train]"'
        raise FeintError(f"this needs the train extra ({error.name} is missing); {hint}") from error
