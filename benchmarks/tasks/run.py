"""The victims of a detection or segmentation scoring."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from feint.benchmarks.scoring.evaluator import CLEAN, Group
from feint.benchmarks.scoring.rates import Outcomes
from feint.benchmarks.scoring.report import ModelSummary, Row, as_row
from feint.core.errors import FeintError
from feint.core.torch_runtime import choose_device, choose_dtype
from feint.data.folders import output_name
from feint.data.images import Pixels, resize
from feint.defenses.base import Defense
from feint.models.classifier import ModelInfo
from feint.models.declaration import declare_all

from .detection import Boxes, Detector
from .segmentation import Masks, Segmenter
from .victim import Tally, Victim

KINDS: dict[str, tuple[Any, Any]] = {"detection": (Boxes, Detector), "segmentation": (Masks, Segmenter)}


def open_victims(
    task: str, specs: Sequence[Any], labels: Path, names: Sequence[str], device: str, precision: str
) -> list[Victim]:
    models = declare_all(specs)
    if not all(model.kind == "transformers" and not model.declares_preprocessing for model in models):
        raise FeintError(f"--task {task} takes transformers models, by name or folder, as they are")
    (read, build), place = KINDS[task], choose_device(device)
    annotations = read(labels, names)
    return [build(model, annotations, place, choose_dtype(precision, place)) for model in models]


def check_defenses(task: str, defenses: Sequence[Defense]) -> None:
    for defense in defenses:
        if defense.ignored is not None or "random-pad" in "".join(step.key or "" for step in defense.chain):
            raise FeintError(f"defence {defense.name} moves the image or changes a class, so it cannot serve {task}")


class TaskVictims:
    """A missing adversarial image is scored as its clean one."""

    def __init__(self, task: str, victims: Sequence[Victim], seed: int) -> None:
        self.task, self.seed, self.victims = task, seed, {victim.info.name: victim for victim in victims}
        self.models: Sequence[ModelInfo] = [victim.info for victim in victims]
        self.tallies: dict[tuple[Group, str], dict[str, Tally]] = defaultdict(
            lambda: {name: victim.tally() for name, victim in self.victims.items()}
        )

    def add(self, group: Group, images: Sequence[tuple[str, Any]], defenses: Sequence[Defense]) -> None:
        if group == CLEAN:
            self.clean: dict[str, Pixels] = dict(images)
        for name, pixels in ((name, self.clean[name] if pixels is None else pixels) for name, pixels in images):
            for defense in defenses:
                (view,) = defense.views(pixels, output_name(name), self.seed)
                for tally in self.tallies[group, defense.name].values():
                    tally.add(name, resize(view, pixels.shape[1], pixels.shape[0]))

    def finish(self, names: Sequence[str], processes: object) -> list[ModelSummary]:
        self.count = len(names)
        self.results = {(*key, name): t.result() for key, each in self.tallies.items() for name, t in each.items()}
        return [{"name": model.name, "labels_refused": None, **model.facts} for model in self.models]

    def figures(self, group: Group, defense: Defense, model: ModelInfo) -> tuple[Row, Outcomes]:
        metric, (clean, attacked) = (
            self.victims[model.name].metric,
            (self.results[each, defense.name, model.name] for each in (CLEAN, group)),
        )
        return as_row({"n": self.count, f"clean_{metric}": clean, metric: attacked}), {}
