"""`feint.attack`. Like the rest of the API, it imports what it needs only when it is called."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feint.submission.errors import FeintError, suggest
from feint.submission.progress import Progress, silent

from .arguments import PathLike, as_list, needs_extra

if TYPE_CHECKING:
    from feint.submission.attack import Attack

METHODS = ("generator", "noise", "fgsm", "pgd", "mi-fgsm", "di-fgsm", "bsr", "apr")


def attack(
    source: Any,
    output: PathLike | None = None,
    *,
    eps: float | str = 16,
    generator: PathLike | None = None,
    method: str | Attack = "generator",
    targets: Any = None,
    labels: Any = None,
    label_base: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
    resume: bool = False,
    compress: bool = False,
    shard: str = "1/1",
    progress: Progress = silent,
    **options: Any,
) -> Any:
    """Perturb a folder into `output` and report on it, or return perturbed PIL images or uint8 arrays.

    `method` is a name, which takes the `options` of `load_attack`, or what `load_attack` returned. `targets` is a
    CSV file for a folder. For images it is one class or one for each, as an index from 0 or a name.
    """
    from feint.submission.budget import parse_eps
    from feint.submission.folder import attack_folder
    from feint.submission.plan import parse_shard, plan_outputs

    levels, share = parse_eps(eps), parse_shard(shard)
    if isinstance(source, str | os.PathLike) != (output is not None):
        raise FeintError("attack takes an input and an output folder, or images and no output")
    if output is None and (share.step, label_base) != (1, None):
        raise FeintError("shard and label_base are for folders")
    if output is not None and not all(isinstance(each, str | os.PathLike | None) for each in (targets, labels)):
        raise FeintError("a folder's targets and labels come from a CSV file")
    plan = None if output is None else plan_outputs(Path(source), Path(output), overwrite, share)
    if isinstance(method, str):
        if method == "generator" and targets is not None:
            generator = generator or "targeted"
        method = load_attack(method, generator=generator, device=device, **options)
    elif options or generator or device != "auto":
        raise FeintError(f"a loaded attack takes no more options: {', '.join(options) or 'generator, device'}")
    method.check_inputs(targets is not None, labels is not None)
    if plan is None:
        from feint.submission.memory import attack_images

        return attack_images(method, source, levels, targets, labels)
    if targets is not None:
        from feint.submission.targets import targets_from_file

        # Of every shard's images, so that all shards read the numbers alike.
        targets = targets_from_file(method, Path(targets), plan.inputs, label_base)
    if labels is not None:
        from feint.submission.targets import labels_from_file

        labels = labels_from_file(method, Path(labels), plan, label_base)
    return attack_folder(
        method, plan, levels, targets=targets, labels=labels, resume=resume, compress=compress, progress=progress
    )


def load_attack(
    method: str = "generator",
    *,
    generator: PathLike | None = None,
    models: Any = None,
    surrogate: PathLike | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
) -> Attack:
    """An attack to use many times. Gradient methods take `models`, `steps` and `precision`, and apr a `surrogate`."""
    from feint.submission.generator import find_generator
    from feint.submission.runtime import check_device

    check_device(device)
    if method not in METHODS:
        raise FeintError(f"no method '{method}'; {suggest(method, METHODS)}")
    if method != "generator" and generator is not None:
        raise FeintError(f"--generator and --method {method} name two attacks; choose one")
    if method in ("generator", "noise") and (models, steps, precision) != (None, None, "auto"):
        raise FeintError("--models, --steps and --precision are for gradient methods, such as --method mi-fgsm")
    if (method == "apr") != (surrogate is not None):
        raise FeintError("--method apr and --surrogate RUN go together; train a run with: feint train apr-rotation")
    if method == "apr" and models is not None:
        raise FeintError("--method apr uses no classifier, so it takes no --models")
    if method == "generator":
        path = find_generator(os.fspath(generator or "default"))
        return _load_generator(path.absolute(), device, path.stat().st_mtime_ns)
    if method == "noise":
        from feint.submission.sign_noise import SignNoise

        return SignNoise(seed)
    with needs_extra("train"):
        from feint.models.catalog import SOURCES
        from feint.models.registry import load_models
        from feint.training.apr.attack import SurrogateAttack
        from feint.training.baselines import GradientAttack
        from feint.training.hardware import choose_device, choose_dtype

    if surrogate is not None:
        place = choose_device(device)
        return SurrogateAttack(Path(surrogate), steps, place, choose_dtype(precision, place))
    return GradientAttack(
        method, load_models(as_list(SOURCES if models is None else models), device, precision), steps, seed
    )


@lru_cache(maxsize=4)
def _load_generator(path: Path, device: str, modified: int) -> Attack:
    from feint.submission.generator import Generator

    return Generator(path, device)
