"""Scoring attacks × victims × defences on a task, in one pass over the files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...defenses.chain import Defense
from ...submission.errors import FeintError
from ...submission.images import Pixels, resize
from ...submission.plan import output_name
from ...submission.progress import Progress
from ...training.hardware import choose_device, choose_dtype
from ..attack_folder import AttackFolder
from ..models import declare_all
from ..rates import Row
from ..report import Report, preamble
from ..scoring import CONTROL, Scoring
from .detection import Boxes, Detector
from .segmentation import Masks, Segmenter
from .victim import Victim


def open_victims(
    task: str, specs: Sequence[Any], labels: Path, names: Sequence[str], device: str, precision: str
) -> list[Victim]:
    models = declare_all(specs)
    if not all(isinstance(model, str) for model in models.values()):
        raise FeintError(f"--task {task} takes transformers models, by name or folder")
    place = choose_device(device)
    dtype = choose_dtype(precision, place)
    if task == "detection":
        boxes = Boxes(labels, names)
        return [Detector(name, boxes, place, dtype) for name in map(str, models.values())]
    masks = Masks(labels, names)
    return [Segmenter(name, masks, place, dtype) for name in map(str, models.values())]


def check_defenses(task: str, defenses: Sequence[Defense]) -> None:
    for defense in defenses:
        if defense.ignored is not None or any((step.key or "").startswith("random-pad") for step in defense.steps):
            raise FeintError(f"defence {defense.name} moves the image or changes a class, so it cannot serve {task}")


def score_task(task: str, scoring: Scoring, victims: Sequence[Victim], progress: Progress) -> Report:
    """A missing adversarial image is scored as its clean one."""
    groups: list[Any] = ["clean", *scoring.attacks, *[CONTROL] * scoring.control]
    tallies = {(g, d.name, v): v.tally() for g in groups for d in scoring.defenses for v in victims}

    def add(group: object, name: str, pixels: Pixels) -> None:
        for defense in scoring.defenses:
            (view,) = defense.views(pixels, output_name(name), scoring.seed)
            for victim in victims:
                tallies[group, defense.name, victim].add(name, resize(view, pixels.shape[1], pixels.shape[0]))

    for (sample,) in scoring.batches(progress, limit=1):
        attacked = [sample.clean if entry.pixels is None else entry.pixels for entry in sample.entries]
        control = [scoring.noisy(sample.clean)] if scoring.control else []
        for group, pixels in zip(groups, [sample.clean, *attacked, *control], strict=True):
            add(group, sample.name, pixels)
    figures = {key: tally.result() for key, tally in tallies.items()}

    def rows(attack: AttackFolder | None) -> list[Row]:
        return [
            {
                "attack": attack.name if attack else CONTROL,
                "model": victim.about.name,
                "defense": defense.name,
                "access": attack.access(victim.about) if attack else "black-box",
                "n": len(scoring.scored),
                f"clean_{victim.metric}": figures["clean", defense.name, victim],
                victim.metric: figures[attack or CONTROL, defense.name, victim],
            }
            for defense in scoring.defenses
            for victim in victims
        ]

    return preamble(scoring) | {
        "task": task,
        "models": [{"name": victim.about.name, "labels_refused": None, **victim.about.facts} for victim in victims],
        "results": [row for attack in scoring.attacks for row in rows(attack)],
        "control": rows(None) if scoring.control else [],
        "means": [],
    }
