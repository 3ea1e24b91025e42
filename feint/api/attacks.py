"""`feint.attack` and `feint.load_attack`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from feint.attacks.registry import build_attack
from feint.core.errors import FeintError
from feint.core.progress import Progress, silent

from .arguments import PathLike, as_list, as_path

if TYPE_CHECKING:
    from feint.attacks.base import Attack


def attack(
    source: Any,
    output: PathLike | None = None,
    *,
    eps: float | str = 16,
    method: str | Attack = "generator",
    targets: Any = None,
    labels: Any = None,
    label_base: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    compress: bool = False,
    shard: str = "1/1",
    progress: Progress = silent,
    **options: Any,
) -> Any:
    """Perturb every image in a folder.

    Args:
        source: A folder of images. In Python also a PIL image, a uint8 array of one image or several, or a list.
        output: The folder that gets a PNG for each, under the same stem. In Python, leave it out for images.
        eps: The L∞ budget, in whole levels from 0 to 255.
        method: One of `feint list methods`. In Python also what `load_attack` returned.
        targets: A CSV file with the class to aim each image at. In Python, for images: one class for all or one for
            each, as an index from 0 or a name.
        labels: True labels or class folders, for gradient methods to move away from. In Python, as for `targets`.
        label_base: What class numbers count from, if the data cannot tell.
        overwrite: Replace files that feint did not make.
        resume: Keep the outputs that are already right.
        compress: Write smaller PNGs, more slowly.
        shard: Do only the Kth of N shares of the folder.
        progress: Called with the work done, the work in all and a note.
        **options: Those of `load_attack`.

    Returns:
        For a folder, a report with `written`, `kept`, `eps` and `device`. Images come back in the form they had.
    """
    from feint.attacks.targets import labels_from_file, targets_from_file
    from feint.data.budget import parse_eps
    from feint.data.folders import parse_shard, plan_outputs
    from feint.submission.folder import attack_folder

    levels, share = parse_eps(eps), parse_shard(shard)
    if isinstance(source, str | os.PathLike) != (output is not None):
        raise FeintError("attack takes an input and an output folder, or images and no output")
    if output is None:
        from feint.attacks.in_memory import attack_images

        if (share.step, label_base) != (1, None):
            raise FeintError("shard and label_base are for folders")
        return attack_images(_loaded(method, options, targets, labels), source, levels, targets, labels)
    plan = plan_outputs(as_path(source, "source"), as_path(output, "output"), overwrite, share)
    loaded = _loaded(method, options, targets, labels)
    # Of every shard's images, so that all shards read the numbers alike.
    if targets is not None:
        targets = targets_from_file(loaded, as_path(targets, "a folder's targets"), plan.inputs, label_base)
    if labels is not None:
        labels = labels_from_file(loaded, as_path(labels, "a folder's labels"), plan, label_base)
    return attack_folder(
        loaded, plan, levels, targets=targets, labels=labels, resume=resume, compress=compress, progress=progress
    )


def _loaded(method: object, options: dict[str, Any], targets: object, labels: object) -> Attack:
    from feint.attacks.base import Attack

    if method == "generator" and targets is not None:
        options = options | {"generator": options.get("generator") or "targeted"}
    if isinstance(method, str):
        method = load_attack(method, **options)
    elif not isinstance(method, Attack):
        raise FeintError(f"method must be a name or what load_attack returned, not {type(method).__name__}")
    elif extra := [key for key, value in options.items() if value not in (None, "auto")]:
        raise FeintError(f"a loaded attack takes no more options: {', '.join(extra)}")
    method.check_inputs(targets is not None, labels is not None)
    return method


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
    **options: Any,
) -> Attack:
    """Load an attack once, to pass to `attack` as its `method` many times.

    Args:
        method: One of `feint list methods`.
        generator: A shipped generator's name, or an exported file.
        models: The models that a gradient method attacks: timm or transformers names, or your own files. In Python
            also torch modules and `UserModel`s.
        surrogate: For apr: a run of an apr recipe.
        steps: For iterative methods: 10 by default, and 300 for apr.
        seed: For everything random.
        device: Where to run.
        precision: For timm and transformers models.
        **options: Any others that the method takes.
    """
    from feint.core.onnx_runtime import check_device

    check_device(device)
    options |= {
        "models": None if models is None else as_list(models),
        "precision": None if precision == "auto" else precision,
    }
    return build_attack(
        method, generator=generator, surrogate=surrogate, steps=steps, seed=seed, device=device, **options
    )
