"""`feint.attack` and `feint.load_attack`."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from feint.attacks.registry import build_attack
from feint.core.errors import FeintError
from feint.core.progress import Progress, silent

from .arguments import PathLike, as_list, as_path, optional_path, sized_for, unsized

if TYPE_CHECKING:
    from feint.attacks.base import Attack


def attack(
    source: Any,
    output: PathLike | None = None,
    *,
    eps: float | str = 16,
    method: str | Attack | Callable[..., Any] = "generator",
    time_limit: float | None = None,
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
        source: A folder of images. In Python also a PIL image, a uint8 array or a float N×C×H×W tensor in [0, 1], a
            list of those, or a `DataLoader`.
        output: The folder that gets a PNG for each, under the same stem. In Python, leave it out for images.
        eps: The L∞ budget, in whole levels from 0 to 255.
        method: One of `feint list methods`, or your own as FILE.py:NAME. In Python also a function, or what
            `load_attack` returned.
        time_limit: Refine for as long as this many seconds allow, for all the images and with start-up included.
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
    from feint.attacks.clock import Clock
    from feint.data.budget import parse_eps
    from feint.data.folders import parse_shard, plan_outputs
    from feint.submission.folder import FolderRun
    from feint.submission.refinement import within_time

    clock, levels, share = None if time_limit is None else Clock(time_limit), parse_eps(eps), parse_shard(shard)
    if isinstance(source, str | os.PathLike) != (output is not None):
        raise FeintError("attack takes an input and an output folder, or images and no output")
    if clock and options.get("refine") is not None:
        raise FeintError("--refine and --time-limit both say how long to refine; choose one")
    if method == "generator" and (clock or options.get("refine") is not None):
        method = "refine"
    run: FolderRun | MemoryRun
    if output is None:
        from feint.attacks.in_memory import MemoryRun

        if (share.step, label_base) != (1, None):
            raise FeintError("shard and label_base are for folders")
        run = MemoryRun(source, levels, targets, labels)
        if options.get("models") is not None:
            options["models"] = sized_for(options["models"], run.held.tensor_sizes)
        _check_sized(method, run.held.tensor_sizes)
    else:
        plan = plan_outputs(as_path(source, "source"), as_path(output, "output"), overwrite, share)
        files = optional_path(targets, "a folder's targets"), optional_path(labels, "a folder's labels")
        run = FolderRun(plan, levels, *files, label_base, resume, compress, progress=progress)
    if clock is None:
        return run(_loaded(method, options, targets is not None))
    if getattr(method, "name", method) != "refine":
        raise FeintError("--time-limit is for refinement; leave out --method")
    load = partial(_loaded, method, options, targets is not None)
    own_models = options.get("models") is not None or not isinstance(method, str)
    return within_time(clock, run, load, options.get("generator"), own_models)


def _check_sized(method: Any, tensor_sizes: set[tuple[int, int]]) -> None:
    """A loaded attack has settled its modules' size before it sees any tensor."""
    from feint.data.images import SIDE

    built_from = getattr(method, "built_from", None)
    given = built_from[1] if built_from else {}
    if tensor_sizes - {(SIDE, SIDE)} and (names := [each.title for each in unsized(given.get("models", ()))]):
        raise FeintError(f"this attack was loaded for {SIDE} px; load it with feint.UserModel({names[0]}, size=...)")


def _loaded(method: Any, options: dict[str, Any], aimed: bool) -> Attack:
    from feint.attacks.base import Attack

    if method == "generator" and aimed:
        options = options | {"generator": options.get("generator") or "targeted"}
    if not isinstance(method, Attack):
        method = load_attack(method, **options)
    elif extra := [key for key, value in options.items() if value not in (None, "auto")]:
        raise FeintError(f"a loaded attack takes no more options: {', '.join(extra)}")
    return method


def load_attack(
    method: str | Callable[..., Any] = "generator",
    *,
    generator: PathLike | None = None,
    models: Any = None,
    defenses: Any = None,
    refine: int | None = None,
    surrogate: PathLike | None = None,
    steps: int | None = None,
    copies: int | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    **options: Any,
) -> Attack:
    """Load an attack once, to pass to `attack` as its `method` many times.

    Args:
        method: One of `feint list methods`, or your own as FILE.py:NAME. In Python also a function.
        generator: A shipped generator's name, or an exported file.
        models: The models that a gradient method attacks: timm or transformers names, or your own files. In Python
            also torch modules and `UserModel`s.
        defenses: Attack the models through these defences, applied in turn.
        refine: Improve the one-pass result with this many passes through the models.
        surrogate: For apr: a run of an apr recipe, in place of the shipped surrogate.
        steps: For iterative methods: 10 by default, 100 for apgd, 300 for apr, and 5,000 queries for square.
        copies: For bsr: random views in each step, 20 by default.
        seed: For everything random.
        device: Where to run.
        precision: For timm and transformers models.
        **options: Any others that the method takes.
    """
    from feint.core.onnx_runtime import check_device

    check_device(device)
    method = "refine" if method == "generator" and refine is not None else method
    options |= {"refine": refine, "copies": copies, "defenses": None if defenses is None else as_list(defenses)}
    options |= {
        "models": None if models is None else as_list(models),
        "precision": None if precision == "auto" else precision,
    }
    return build_attack(
        method, generator=generator, surrogate=surrogate, steps=steps, seed=seed, device=device, **options
    )
