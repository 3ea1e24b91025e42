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

from feint.submission.errors import FeintError
from feint.submission.files import read_text, write_whole
from feint.submission.images import Pixels, read_picture, resize
from feint.submission.progress import Progress, silent
from feint.training.loop import Job
from feint.training.photos import Photos
from feint.training.run_folder import GROUPS, holds_run

from .recipe import SurrogateRecipe
from .restoration import Restoration

log = logging.getLogger(__name__)

FORMAT = 1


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


class ClassPhotos(Photos):
    """Batches take one photo of each class in turn."""

    def prepare(self, progress: Progress = silent, *, read_all: bool = False) -> dict[str, int | str]:
        identity = super().prepare(progress, read_all=read_all)
        places = {name: index for index, name in enumerate(self.names)}
        self.strata = [np.array([places[name] for name in names]) for names in by_class(self.names)]
        return identity


def train_surrogates(recipe: SurrogateRecipe, images: Path, run: Path, job: Job) -> None:
    settings, team = recipe.surrogate, job.team
    fit = partial(resize, width=settings.side, height=settings.side)
    prototypical = settings.mode == "prototypical"
    pieces = recipe.pieces(team.size)
    if prototypical and recipe.batch_size < 2 * pieces:  # or batch norm would hide the class
        raise FeintError(f"each process or micro-batch needs both classes; set batch_size to {2 * pieces} or more")
    grouped = prototypical or settings.group is not None
    whole = Photos(images, team.device, fit=fit)
    if grouped:
        whole.prepare(job.progress, read_all=True)  # so that damaged images take no place in a group
    names = whole.names
    del whole
    if prototypical and (len(by_class(names)) < 2 or not all("/" in name for name in names)):
        raise FeintError(f"prototypical training needs two or more classes: put each in its own folder in {images}")

    def train(group: list[str], folder: Path, job: Job) -> None:
        photos = (ClassPhotos if prototypical else Photos)(images, team.device, group, fit)

        def build(dtype: torch.dtype) -> Restoration:
            if len(photos) < 2:
                raise FeintError(f"a surrogate needs at least two images, and {images} holds one")
            learner = Restoration(recipe, photos, dtype)
            if grouped:
                learner.provenance["images"] = {
                    fingerprint(read_picture(images / group[index]).pixels): label
                    for label, indices in enumerate(photos.strata)
                    for index in indices
                }
            return learner

        job.train(recipe, photos, folder, build)

    groups = [names]
    if settings.group:
        groups = (
            in_pairs_of_classes(by_class(names), settings.group) if prototypical else in_groups(names, settings.group)
        )
    if len(groups) == 1:
        train(groups[0], run, job)
        return
    with job.holding(run):
        team.from_leader(lambda: _mark(run, len(groups), job.resume))
        log.info("One surrogate for each of %d groups; --set surrogate.group=false trains one for all", len(groups))
        for index, group in enumerate(groups):

            def progress(done: int, total: int, note: str, index: int = index) -> None:
                if note.startswith("training"):
                    job.progress(index * total + done, len(groups) * total, f"{note}, group {index + 1}")

            train(group, group_folder(run, index), replace(job, progress=progress))


def _mark(run: Path, count: int, resume: bool) -> None:
    if not holds_run(run, GROUPS, resume):
        write_whole(run / GROUPS, [json.dumps({"format": FORMAT, "groups": count}).encode()], durable=True)
    elif len(surrogate_folders(run)) != count:
        raise FeintError(f"cannot resume {run}: it has {len(surrogate_folders(run))} groups, not {count}")


def surrogate_folders(run: Path) -> list[Path]:
    if not (run / GROUPS).is_file():
        return [run]
    try:
        facts = json.loads(read_text(run / GROUPS))
        if facts["format"] > FORMAT:
            raise FeintError(f"{run} comes from a newer feint (format {facts['format']}); upgrade")
        return [group_folder(run, index) for index in range(facts["groups"])]
    except (KeyError, TypeError, ValueError) as error:
        raise FeintError(f"{run / GROUPS} is damaged") from error
