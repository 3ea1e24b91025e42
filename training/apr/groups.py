"""Which images each surrogate trains on: the whole folder, or one group of it."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from feint.core import formats
from feint.core.errors import FeintError
from feint.core.files import read_text, write_whole
from feint.core.progress import Progress, silent
from feint.data.images import Pixels, read_picture, resize
from feint.training.engine.dataset import ImageDataset
from feint.training.engine.loop import TrainingRun
from feint.training.engine.run_folder import GROUPS, holds_run

from .recipe import SurrogateRecipe
from .trainer import SurrogateTrainer

log = logging.getLogger(__name__)


def fingerprint(pixels: Pixels) -> str:
    """By which the attack finds the surrogate that trained on an image."""
    return sha256(np.ascontiguousarray(pixels).data).hexdigest()[:16]


def group_folder(run: Path, index: int) -> Path:
    return run / f"group-{index + 1:04}"


def by_class(names: Sequence[str]) -> list[list[str]]:
    """An image's class is the folder that it lies in."""
    classes = defaultdict(list)
    for name in names:
        classes[name.rpartition("/")[0]].append(name)
    return list(classes.values())


def in_groups(names: Sequence[str], size: int) -> list[list[str]]:
    """A last image that would be alone joins the group before it."""
    starts = [*range(0, max(1, len(names) - 1), size), len(names)]
    return [list(names[start:end]) for start, end in pairwise(starts)]


def in_pairs_of_classes(classes: list[list[str]], size: int) -> list[list[str]]:
    """Groups of two classes. A part of a class that finds no free partner shares one."""
    half = size // 2
    parts = [[names[start : start + half] for start in range(0, len(names), half)] for names in classes]
    groups = []
    while any(parts):
        first, second = sorted(range(len(parts)), key=lambda index: -len(parts[index]))[:2]
        groups.append(parts[first].pop(0) + (parts[second].pop(0) if parts[second] else classes[second][:half]))
    return groups


class ClassDataset(ImageDataset):
    """Batches take one photo of each class in turn."""

    def prepare(self, progress: Progress = silent, *, read_all: bool = False) -> dict[str, int | str]:
        identity = super().prepare(progress, read_all=read_all)
        places = {name: index for index, name in enumerate(self.names)}
        self.strata = [np.array([places[name] for name in names]) for names in by_class(self.names)]
        return identity


def train_surrogates(recipe: SurrogateRecipe, images: Path, run: Path, training: TrainingRun) -> None:
    settings, processes = recipe.surrogate, training.processes
    fit = partial(resize, width=settings.side, height=settings.side)
    prototypical = settings.mode == "prototypical"
    micro_batches = recipe.count_micro_batches(processes.size)
    if prototypical and recipe.batch_size < 2 * micro_batches:  # or batch norm would hide the class
        raise FeintError(
            f"each process or micro-batch needs both classes; set batch_size to {2 * micro_batches} or more"
        )
    grouped = prototypical or settings.group is not None
    whole = ImageDataset(images, processes.device, fit=fit)
    if grouped:
        whole.prepare(training.progress, read_all=True)  # so that damaged images take no place in a group
    names = whole.names
    del whole
    if prototypical and (len(by_class(names)) < 2 or not all("/" in name for name in names)):
        raise FeintError(f"prototypical training needs two or more classes: put each in its own folder in {images}")

    def train(group: list[str], folder: Path, training: TrainingRun) -> None:
        photos = (ClassDataset if prototypical else ImageDataset)(images, processes.device, group, fit)

        def build(dtype: torch.dtype) -> SurrogateTrainer:
            if len(photos) < 2:
                raise FeintError(f"a surrogate needs at least two images, and {images} holds one")
            trainer = SurrogateTrainer(recipe, photos, dtype)
            if grouped:
                trainer.provenance["images"] = {
                    fingerprint(read_picture(images / group[index]).pixels): label
                    for label, indices in enumerate(photos.strata)
                    for index in indices
                }
            return trainer

        training.train(recipe, photos, folder, build)

    groups = [names]
    if settings.group:
        groups = (
            in_pairs_of_classes(by_class(names), settings.group) if prototypical else in_groups(names, settings.group)
        )
    if len(groups) == 1:
        train(groups[0], run, training)
        return
    with training.holding(run):
        processes.from_leader(lambda: _mark(run, len(groups), training.resume))
        log.info("One surrogate for each of %d groups; --set surrogate.group=false trains one for all", len(groups))
        for index, group in enumerate(groups):

            def progress(done: int, total: int, note: str, index: int = index) -> None:
                if note.startswith("training"):
                    training.progress(index * total + done, len(groups) * total, f"{note}, group {index + 1}")

            train(group, group_folder(run, index), replace(training, progress=progress))


def _mark(run: Path, count: int, resume: bool) -> None:
    if not holds_run(run, GROUPS, resume):
        write_whole(run / GROUPS, [json.dumps({"format": formats.GROUPS, "groups": count}).encode()], durable=True)
    elif len(surrogate_folders(run)) != count:
        raise FeintError(f"cannot resume {run}: it has {len(surrogate_folders(run))} groups, not {count}")


def surrogate_folders(run: Path) -> list[Path]:
    if not (run / GROUPS).is_file():
        return [run]
    try:
        facts = json.loads(read_text(run / GROUPS))
        formats.check_format(facts["format"], formats.GROUPS, run)
        return [group_folder(run, index) for index in range(facts["groups"])]
    except (KeyError, TypeError, ValueError) as error:
        raise FeintError(f"{run / GROUPS} is damaged") from error
