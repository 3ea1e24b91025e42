"""The training loop: photos and a recipe in, a run folder out."""

import logging
import time
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..defenses.user_model import UserModel, names_file
from ..submission.errors import FeintError
from ..submission.progress import Progress, silent
from . import checkpoint
from .checkpoint import Checkpoint
from .hardware import choose_device, describe, fastest_dtype, training_scope
from .metrics import Metrics, diverged
from .photos import Photos
from .recipe import Recipe
from .trainer import Trainer
from .zoo import load_model

log = logging.getLogger(__name__)

STEPS_A_LINE = 20
SECONDS_A_CHECKPOINT = 30.0


@training_scope()
def train(
    recipe: Recipe,
    images: Path,
    run: Path,
    *,
    own: Mapping[str, UserModel],
    resume: bool = False,
    device: str = "auto",
    compile: bool = False,
    progress: Progress = silent,
) -> None:
    """`own` holds the user's models, by the names that the recipe gives them."""
    names = [source.name for source in recipe.ensemble.models]
    for name in names:
        if name not in own and names_file(name):
            raise FeintError(f"a recipe runs no code, so it cannot load {name}; pass it with --models")
    earlier = _earlier_checkpoint(run, recipe, resume)
    photos = Photos(images, choose_device(device), progress)
    if earlier and earlier.provenance["photos"]["sha256"] != photos.digest:
        raise FeintError(f"cannot resume {run}: it was trained on other photos than those in {images}")
    start = earlier.step if earlier else 0
    if start == recipe.steps:
        log.info("%s has already done its %d steps", run, start)
        return

    dtype = fastest_dtype(photos.device)
    models = [load_model(own.get(name, name), photos.device, dtype) for name in names]
    weights = [model.weights_digest for model in models]
    if earlier and earlier.provenance.get("weights", weights) != weights:
        raise FeintError(f"cannot resume {run}: the weights of its source models have changed")
    hardware = describe(photos.device, dtype)
    provenance = {
        "photos": {"count": len(photos), "sha256": photos.digest},
        "hardware": sorted({hardware, *(earlier.provenance["hardware"] if earlier else ())}),
        "weights": weights,
        "own_sources": bool(own),
        "libraries": {name: version(name) for name in ("torch", "timm", "transformers")},
    }
    trainer = Trainer(recipe, models, photos, dtype)
    if earlier:
        trainer.network.load_state_dict(earlier.load_network().state_dict())
        trainer.optimizer.load_state_dict(earlier.optimizer)
    if compile:
        trainer.compile()

    def save(step: int) -> float:
        network = trainer.network.state_dict()
        if not all(tensor.isfinite().all() for tensor in network.values()):
            raise diverged(step)
        Checkpoint(recipe, step, provenance, network, trainer.optimizer.state_dict()).save(run)
        return time.monotonic()

    log.info("Training steps %d to %d on %d photos (%s)", start + 1, recipe.steps, len(photos), hardware)
    saved = save(start)
    metrics = Metrics(run, start)
    note = "training"
    steps = range(start, recipe.steps)
    for step, batch in zip(steps, photos.batches(steps, recipe.batch_size, recipe.seed), strict=True):
        metrics.add(trainer.step(step, batch))
        done = step + 1
        due = done == recipe.steps or time.monotonic() - saved > SECONDS_A_CHECKPOINT
        if due or done % STEPS_A_LINE == 0:
            note = f"training, loss {metrics.write(done, recipe.optimizer.rate(step, recipe.steps)):.3f}"
        if due:
            saved = save(done)
        progress(done, recipe.steps, note)


def _earlier_checkpoint(run: Path, recipe: Recipe, resume: bool) -> Checkpoint | None:
    """What to go on from, or None for a new run. Nothing in `run` is ever thrown away."""
    if not (run / checkpoint.NAME).exists():
        if run.exists() and (not run.is_dir() or any(run.glob("[!.]*"))):
            raise FeintError(f"{run} exists and is not a run folder; choose a new or empty folder")
        return None
    if not resume:
        raise FeintError(f"{run} already holds a run; use --resume to go on with it, or choose another folder")
    earlier = Checkpoint.load(run)
    for key, was, now in _differences(earlier.recipe.table(), recipe.table()):
        if key != "steps":
            raise FeintError(f"cannot resume {run}: its {key} is {was}, not {now}")
    if recipe.steps < earlier.step:
        raise FeintError(f"cannot resume {run}: it has done {earlier.step} steps, more than {recipe.steps}")
    return earlier


def _differences(was: Any, now: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    if isinstance(was, dict) and isinstance(now, dict):
        for name in was | now:
            yield from _differences(was.get(name), now.get(name), f"{key}.{name}".lstrip("."))
    elif was != now:
        yield key, was, now
