"""Scoring attacks × models × defences on any task, in one pass over the files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Protocol

from feint.core import formats
from feint.core.parallel import under_launcher
from feint.core.progress import Progress, silent
from feint.data.images import Pixels
from feint.defenses.base import UNDEFENDED, Defense
from feint.models.classifier import ModelInfo

from .cache import library_versions
from .folders import ScoredFolders
from .rates import Outcomes, black_box_mean, difference
from .report import Access, ModelSummary, Report, Row

if TYPE_CHECKING:
    from feint.training.engine.distributed import ProcessGroup

Group = str | tuple[str, str]  # the clean images, a noise control by its name, or an attack's key
CLEAN = "clean"


class Victims(Protocol):
    """The models of one task. They take in each group's images in order, and then give the figures."""

    task: str
    models: Sequence[ModelInfo]

    def add(self, group: Group, images: Sequence[tuple[str, Pixels | None]], defenses: Sequence[Defense]) -> None:
        """A batch's clean images come before its others. None stands for an image that is missing."""

    def finish(self, names: Sequence[str], processes: "ProcessGroup | None") -> list[ModelSummary]:
        """`names` are the images that were read."""

    def figures(self, group: Group, defense: Defense, model: ModelInfo) -> tuple[Row, Outcomes]: ...


def launched_processes(device: str) -> "ProcessGroup | None":
    """Those that torchrun or accelerate started. One process alone needs no PyTorch, so ONNX files score without it."""
    if not under_launcher():
        return None
    from feint.core.torch_runtime import choose_device
    from feint.training.engine.distributed import join_process_group

    return join_process_group(choose_device(device))


@dataclass
class Evaluator:
    folders: ScoredFolders
    victims: Victims
    defenses: Sequence[Defense]
    processes: "ProcessGroup | None" = None
    outcomes: dict[tuple[str, str, str], Outcomes] = field(default_factory=dict)  # by attack, defence and model

    def run(self, progress: Progress = silent) -> Report:
        folders = self.folders
        for model, defense in product(self.victims.models, self.defenses):
            defense.check_classes(model.classes)
        self._feed(progress)
        attacks = [attack.summary() for attack in folders.attacks]
        if self.processes:
            self.processes.check_alike([folders.summary(), attacks, library_versions()], "images or libraries")
        models = self.victims.finish(folders.scored, self.processes)
        results = [self._rows(each.key, each.name, d, each.access) for each in folders.attacks for d in self.defenses]
        for rows, (attack, defense) in zip(results, product(folders.attacks, self.defenses), strict=True):
            for row in rows if any(map(defense.trained_on, filter(None, attack.stamps))) else ():
                row["in_pool"] = True
        controls = [
            self._rows(name, name, d, lambda _: "black-box") for name in folders.controls for d in self.defenses
        ]
        means = ((rows[0], black_box_mean(rows)) for rows in results + controls if "fooling_rate" in rows[0])
        return {
            "feint_score": formats.SCORE,
            "task": self.victims.task,
            "eps": max(attack["eps"][-1] for attack in attacks),
            "seed": folders.seed,
            "images": folders.summary(),
            "libraries": library_versions(),
            "defenses": [{"name": d.name, "steps": d.key, "trained_against": d.sources} for d in self.defenses],
            "attacks": attacks,
            "models": models,
            "results": [row for rows in results for row in rows],
            "control": [row for rows in controls for row in rows],
            "means": [Row(attack=first["attack"], defense=first["defense"]) | mean for first, mean in means if mean],
            "differences": list(self._differences()),
        }

    def _feed(self, progress: Progress) -> None:
        """Several processes take turns with the batches. These, and so the answers, are the same as for one."""
        folders, rank, size = self.folders, *((self.processes.rank, self.processes.size) if self.processes else (0, 1))
        undefended = [UNDEFENDED] if self.victims.task == "classification" else []  # for labels and the gallery
        for turn, batch in enumerate(folders.batches(progress)):
            ours = turn % size == rank
            self.victims.add(CLEAN, [(s.name, s.clean if ours else None) for s in batch], [*undefended, *self.defenses])
            for name in folders.controls:
                self.victims.add(
                    name, [(s.name, folders.noisy(name, s) if ours else None) for s in batch], self.defenses
                )
            for index, attack in enumerate(folders.attacks):
                images = [(s.name, s.entries[index].pixels if ours else None) for s in batch]
                self.victims.add(attack.key, images, [*self.defenses, *undefended * folders.gallery_wanted])

    def _rows(self, group: Group, name: str, defense: Defense, access: Callable[[ModelInfo], Access]) -> list[Row]:
        rows = []
        for model in self.victims.models:
            figures, outcomes = self.victims.figures(group, defense, model)
            rows.append(Row(attack=name, model=model.name, defense=defense.name, access=access(model)) | figures)
            if outcomes and not isinstance(group, str) and access(model) != "white-box":
                self.outcomes[name, defense.name, model.name] = outcomes
        return rows

    def _differences(self) -> Iterator[Row]:
        """The first attack's lead over each other one, on the models that are white-box to neither."""
        first, *others = (attack.name for attack in self.folders.attacks)
        for other, defense in product(others, (defense.name for defense in self.defenses)):
            names = (model.name for model in self.victims.models)
            if shared := [m for m in names if {(first, defense, m), (other, defense, m)} <= self.outcomes.keys()]:
                ours, theirs = ([self.outcomes[attack, defense, m] for m in shared] for attack in (first, other))
                yield Row(attack=first, over=other, defense=defense, models=shared) | difference(ours, theirs)
