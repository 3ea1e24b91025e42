"""`feint.train` and `feint.export`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from feint.core.errors import needs_extra
from feint.core.progress import Progress, silent

from .arguments import PathLike, as_list


def train(
    recipe: PathLike,
    images: PathLike,
    out: PathLike,
    *,
    start_from: PathLike | None = None,
    settings: str | Sequence[str] = (),
    models: Any = None,
    losses: Any = (),
    resume: bool = False,
    device: str = "auto",
    compile: bool = False,
    progress: Progress = silent,
) -> None:
    """Train a generator, a purifier or an APR surrogate.

    Args:
        recipe: A bundled recipe's name, or a TOML file.
        images: A folder of unlabelled photos.
        out: A new folder, for the checkpoint and the log.
        start_from: Go on from this network: a shipped one's name, an exported file or a run.
        settings: Changes to the recipe, each as KEY=VALUE.
        models: The models to train against, in place of the recipe's.
        losses: Loss functions of your own, to add to the recipe's.
        resume: Go on from the run's checkpoint.
        device: Where to run.
        compile: Spend minutes compiling, for faster steps.
        progress: Called with the work done, the work in all and a note.
    """
    with needs_extra("train"):
        from feint.core.torch_runtime import choose_device
        from feint.models.declaration import declare_all
        from feint.training.engine.distributed import join_process_group
        from feint.training.engine.loop import TrainingRun
        from feint.training.engine.parent import Parent
        from feint.training.engine.user_components import UserComponents, named_losses
        from feint.training.recipes.reading import load_recipe
        from feint.training.start import start

    declared = [] if models is None else declare_all(as_list(models))
    # A recipe runs no code and holds no declarations, so it names only what it can load again.
    names = [model.reference for model in declared]
    functions = named_losses(as_list(losses))
    loaded = load_recipe(os.fspath(recipe), [settings] if isinstance(settings, str) else settings, names, [*functions])
    processes = join_process_group(choose_device(device))
    own = UserComponents(dict(zip(names, declared, strict=True)), functions)
    parent = None if start_from is None else Parent.open(os.fspath(start_from))
    start(
        loaded,
        Path(images),
        Path(out),
        TrainingRun(processes, resume, compile, progress if processes.is_leader else silent),
        own,
        parent,
    )


def export(run: PathLike, file: PathLike, *, notes: str = "", int8: bool = False, overwrite: bool = False) -> None:
    """Write a run's network as one ONNX file.

    Args:
        run: A folder from `feint train`.
        file: The file to write.
        notes: For the file's card, such as where the photos come from.
        int8: Run the convolutions in 8-bit integers, which is faster on a CPU.
        overwrite: Replace files that feint did not make.
    """
    with needs_extra("train"):
        from feint.training.export.network import export

    export(Path(run), Path(file), notes=notes, int8=int8, overwrite=overwrite)
