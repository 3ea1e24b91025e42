"""The folder in which experiments train, attack and score. Whatever is already in it is used again."""

import json
import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from feint.attacks.base import Attack
from feint.benchmarks.reports.writing import write_json
from feint.benchmarks.scoring.cache import Cache
from feint.benchmarks.scoring.evaluator import Evaluator
from feint.benchmarks.scoring.folders import ScoredFolders
from feint.benchmarks.scoring.predictions import Predictions
from feint.benchmarks.scoring.report import Report
from feint.benchmarks.tasks import TASKS
from feint.benchmarks.tasks.run import TaskVictims, open_victims
from feint.core.errors import FeintError
from feint.core.files import check_destination_path, read_text, write_whole
from feint.data.folders import find_clean_images, plan_outputs
from feint.data.sources import FolderSource
from feint.data.truth import TruthFiles
from feint.defenses.base import UNDEFENDED
from feint.defenses.registry import parse_defense
from feint.models.classifier import Classifier
from feint.models.declaration import declare_all
from feint.models.registry import load_classifiers
from feint.submission.folder import FolderRun
from feint.submission.generator import Generator
from feint.training.apr.groups import surrogate_folders
from feint.training.apr.recipe import SurrogateRecipe
from feint.training.engine.checkpoint import NAME, Checkpoint
from feint.training.engine.dataset import listing_digest
from feint.training.engine.loop import TrainingRun
from feint.training.engine.user_components import UserComponents
from feint.training.export.network import export
from feint.training.recipes.reading import AnyRecipe, Recipe, load_recipe
from feint.training.start import start

log = logging.getLogger(__name__)

MARK = ".feint-reproduce"
DATA = {
    "photos": "unlabelled photos to train on",
    "nips17/images": "the NIPS 2017 development images",
    "nips17/dev_dataset.csv": "the organisers' labels",
    "fewshot": "ImageNet photos in folders named by WordNet id",
    "paintings": "unlabelled paintings",
    "cartoons": "unlabelled cartoons",
    "coco/images": "COCO validation images",
    "coco/instances.json": "their annotations",
    "davis/JPEGImages/480p": "a folder of frames for each DAVIS sequence",
    "davis/Annotations/480p": "their masks",
}


@dataclass
class ExperimentCache:
    data_folder: Path
    out: Path
    full: bool
    training: TrainingRun
    settings: Sequence[str] = ()  # the user's, for every recipe
    victims: Sequence[Any] = ()  # the user's, in place of the scale's
    limit: int | None = None  # the user's, on the images scored
    runs: dict[str, Any] = field(default_factory=dict)  # what the current experiment has used
    scores: list[Report] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_destination_path(self.out)
        if self.out.exists() and not (self.out / MARK).exists() and (self.out.is_file() or any(self.out.iterdir())):
            raise FeintError(f"{self.out} exists and feint reproduce did not make it; choose a new or empty folder")
        self.device = self.training.processes.device
        self.mean_title = "mean" if self.victims else "CNN mean"
        self.classifiers: dict[str, Classifier] = {}

    def data(self, name: str) -> Path:
        if not (self.data_folder / name).exists():
            raise FeintError(f"{self.data_folder / name} does not exist; it should hold {DATA[name]}")
        return self.data_folder / name

    def place(self, *parts: str) -> Path:
        if not (self.out / MARK).exists():
            write_whole(self.out / MARK, [])
        return self.out.joinpath(*parts)

    def open_models(self, specs: Sequence[Any]) -> list[str]:
        """Load each once, and return the names to score them by."""
        declared = {model.title: model for model in (declare_all(specs) if specs else ())}
        for name in declared.keys() - self.classifiers.keys():
            (model,) = load_classifiers([declared[name]], self.device.type, "auto")
            self.classifiers[name] = model
        return list(declared)

    def open_victims(self, cnns: Sequence[str], transformers: Sequence[str]) -> tuple[list[str], list[str]]:
        """Those to take the mean of, and the others."""
        return (
            (self.open_models(self.victims), [])
            if self.victims
            else (self.open_models(cnns), self.open_models(transformers))
        )

    def first(self, source: Path, count: int, title: str) -> Path:
        """A copy of the first images, by name."""
        return self.copy(source, find_clean_images(source)[: self.limit or count], title)

    def copy(self, source: Path, names: Sequence[str], title: str) -> Path:
        folder = self.place("images", f"{title}-{len(names)}-{listing_digest(source, names)[:6]}")
        for name in names:
            if not (folder / name).exists():
                write_whole(folder / name, [(source / name).read_bytes()])
        return folder

    def recipe(self, name: str, size: Sequence[str], *variant: str) -> AnyRecipe:
        """The user's settings override the scale's `size` where the recipe has them, but never what is compared."""
        bundled = load_recipe(name)

        def applies(setting: str) -> bool:
            key, dot, _ = setting.partition("=")[0].strip().partition(".")
            unknown = key not in Recipe.model_fields | SurrogateRecipe.model_fields  # left for the recipe to name
            return unknown or (hasattr(bundled, key) and not (dot and getattr(bundled, key) is None))

        return load_recipe(name, [*size, *filter(applies, self.settings), *variant])

    def train(self, name: str, photos: Path, size: Sequence[str], *variant: str) -> Path:
        """Each set of settings and photos has a run folder of its own."""
        recipe = self.recipe(name, size, *variant)
        table = json.dumps(recipe.model_dump(exclude_defaults=True)).replace(json.dumps(f"{self.out}/")[1:-1], "")
        run = self.place("runs", f"{name}-{_short_hash(table + _stamp(photos))}")
        if not _finished(run):
            log.info("Training %s", run)
            start(recipe, photos, run, replace(self.training, resume=True), UserComponents())
        provenance = Checkpoint.load(surrogate_folders(run)[0]).provenance
        self.runs[run.name] = {"recipe": json.loads(table), **{key: provenance[key] for key in ("photos", "hardware")}}
        return run

    def generator(self, name: str, size: Sequence[str], *variant: str) -> Generator:
        run = self.train(name, self.data("photos"), size, *variant)
        file = self.place("generators", f"{run.name}.onnx")
        if not file.exists():
            export(run, file)
        return Generator(file, "cpu")

    def attacked(self, attack: Attack, clean: Path, eps: int) -> Path:
        """Where an attack's images go."""
        digest = _short_hash(json.dumps(attack.identity))
        return self.place("attacks", clean.name, f"{attack.identity['attack']}-{digest}-eps-{eps}")

    def attack(self, attack: Attack, clean: Path, eps: int) -> Path:
        folder = self.attacked(attack, clean, eps)
        FolderRun(plan_outputs(clean, folder, False), eps, resume=True, progress=self.training.progress)(attack)
        return folder

    def score(
        self,
        attacks: dict[str, Attack],
        clean: Path,
        models: Sequence[str],
        *,
        eps: int,
        labels: Path | None,
        defenses: Sequence[str] = ("none",),
    ) -> Report:
        """Attack `clean` with each, and report under the attacks' titles."""
        folders = self._folders(attacks, clean, eps)
        truth = TruthFiles(labels, None, None, folders.names)
        with closing(Cache(self.place("predictions.sqlite"))) as kept:
            victims = Predictions([self.classifiers[name] for name in models], truth, kept, seed=0)
            report = Evaluator(folders, victims, [*map(parse_defense, defenses)]).run(self.training.progress)
        for model in report["models"]:
            if model["labels_refused"]:
                raise FeintError(model["labels_refused"])
        self.scores.append(report)
        return report

    def score_task(self, task: str, attacks: dict[str, Attack], clean: Path, labels: Path, eps: int) -> Report:
        folders = self._folders(attacks, clean, eps)
        inputs = [
            clean.name,
            [self.attacked(each, clean, eps).name for each in attacks.values()],
            _stamp(labels),
            self.device.type,
        ]
        kept = self.place("scores", f"{task}-{_short_hash(json.dumps(inputs))}.json")
        if not kept.exists():
            victims = open_victims(task, [TASKS[task][0]], labels, folders.names, self.device.type, "auto")
            write_json(
                kept, Evaluator(folders, TaskVictims(task, victims, 0), [UNDEFENDED]).run(self.training.progress)
            )
        self.scores.append(json.loads(read_text(kept)))
        return self.scores[-1]

    def _folders(self, attacks: dict[str, Attack], clean: Path, eps: int) -> ScoredFolders:
        folders = [self.attack(attack, clean, eps) for attack in attacks.values()]
        return ScoredFolders(
            FolderSource(clean), [*map(FolderSource, folders)], eps, seed=0, control=False, titles=list(attacks)
        )


def _short_hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:6]


def _stamp(path: Path) -> str:
    return listing_digest(path, find_clean_images(path)) if path.is_dir() else listing_digest(path.parent, [path.name])


def _finished(run: Path) -> bool:
    last = surrogate_folders(run)[-1]
    return (last / NAME).exists() and (checkpoint := Checkpoint.load(last)).step == checkpoint.recipe.steps
