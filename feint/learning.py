"""`feint.train` and `feint.export`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from feint.submission.progress import Progress, silent

from .arguments import PathLike, as_list, needs_extra


def train(
    recipe: PathLike,
    images: PathLike,
    out: PathLike,
    *,
    settings: str | Sequence[str] = (),
    models: Any = None,
    losses: Any = (),
    resume: bool = False,
    device: str = "auto",
    compile: bool = False,
    progress: Progress = silent,
) -> None:
    """Train into the run folder `out`.

    Each of `settings` is `KEY=VALUE`. `models` replace the recipe's, and `losses` are functions to add to its own.
    """
    with needs_extra("train"):
        from feint.models.declaration import declare_all
        from feint.training.hardware import choose_device
        from feint.training.loop import Job
        from feint.training.recipe import load_recipe
        from feint.training.start import start
        from feint.training.supplied import Supplied, named_losses
        from feint.training.team import join_team

    declared = [] if models is None else declare_all(as_list(models))
    # A recipe runs no code and holds no declarations, so it names only what it can load again.
    names = [model.reference for model in declared]
    functions = named_losses(as_list(losses))
    loaded = load_recipe(os.fspath(recipe), [settings] if isinstance(settings, str) else settings, names, [*functions])
    team = join_team(choose_device(device))
    own = Supplied(dict(zip(names, declared, strict=True)), functions)
    start(loaded, Path(images), Path(out), Job(team, resume, compile, progress if team.leads else silent), own)


def export(run: PathLike, file: PathLike, *, notes: str = "", int8: bool = False, overwrite: bool = False) -> None:
    """Write a run's generator or purifier as one ONNX file, with `notes` in its card."""
    with needs_extra("train"):
        from feint.training.export import export

    export(Path(run), Path(file), notes=notes, int8=int8, overwrite=overwrite)
