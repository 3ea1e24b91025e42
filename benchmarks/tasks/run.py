"""Scoring attacks × victims × defences on a task, in one pass over the files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from feint.benchmarks.attack_folder import AttackFolder
from feint.benchmarks.rates import Row
from feint.benchmarks.report import Report, preamble
from feint.benchmarks.scoring import Scoring
from feint.defenses.chain import Defense
from feint.models.declaration import declare_all
from feint.submission.errors import FeintError
from feint.submission.images import Pixels, resize
from feint.submission.plan import output_name
from feint.submission.progress import Progress
from feint.training.hardware import choose_device, choose_dtype

from .detection import Boxes, Detector
from .segmentation import Masks, Segmenter
from .victim import Victim


def open_victims(
    task: str, specs: Sequence[Any], labels: Path, names: Sequence[str], device: str, precision: str
) -> list[Victim]:
    models = declare_all(specs)
    if not all(model.kind == "transformers" and not model.declares_preprocessing for model in models):
        raise FeintError(f"--task {task} takes transformers models, by name or folder, as they are")
    place = choose_device(device)
    dtype = choose_dtype(precision, place)
    if task == "detection":
        boxes = Boxes(labels, names)
        return [Detector(model, boxes, place, dtype) for model in models]
    masks = Masks(labels, names)
    return [Segmenter(model, masks, place, dtype) for model in models]


def check_defenses(task: str, defenses: Sequence[Defense]) -> None:
    for defense in defenses:
        if defense.ignored is not None or any((step.key or "").startswith("random-pad") for step in defense.steps):
            raise FeintError(f"defence {defense.name} moves the image or changes a class, so it cannot serve {task}")


def score_task(task: str, scoring: Scoring, victims: Sequence[Victim], progress: Progress) -> Report:
    """A missing adversarial image is scored as its clean one."""
    groups: list[Any] = ["clean", *scoring.attacks, *scoring.controls]
    tallies = {(g, d.name, v): v.tally() for g in groups for d in scoring.defenses for v in victims}

    def add(group: object, name: str, pixels: Pixels) -> None:
        for defense in scoring.defenses:
            (view,) = defense.views(pixels, output_name(name), scoring.seed)
            for victim in victims:
                tallies[group, defense.name, victim].add(name, resize(view, pixels.shape[1], pixels.shape[0]))

    for (sample,) in scoring.batches(progress, limit=1):
        attacked = [sample.clean if entry.pixels is None else entry.pixels for entry in sample.entries]
        control = [scoring.noisy(name, sample.name, sample.clean) for name in scoring.controls]
        for group, pixels in zip(groups, [sample.clean, *attacked, *control], strict=True):
            add(group, sample.name, pixels)
    figures = {key: tally.result() for key, tally in tallies.items()}

    def rows(attack: AttackFolder | str) -> list[Row]:
        return [
            {
                "attack": attack if isinstance(attack, str) else attack.name,
                "model": victim.info.name,
                "defense": defense.name,
                "access": "black-box" if isinstance(attack, str) else attack.access(victim.info),
                "n": len(scoring.scored),
                f"clean_{victim.metric}": figures["clean", defense.name, victim],
                victim.metric: figures[attack, defense.name, victim],
            }
            for defense in scoring.defenses
            for victim in victims
        ]

    return preamble(scoring) | {
        "task": task,
        "models": [{"name": victim.info.name, "labels_refused": None, **victim.info.facts} for victim in victims],
        "results": [row for attack in scoring.attacks for row in rows(attack)],
        "control": [row for control in scoring.controls for row in rows(control)],
        "means": [],
    }
