"""`feint.score` and `feint.defend`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feint.benchmarks.tasks import TASKS
from feint.core.errors import FeintError, check_distinct, needs_extra, suggest
from feint.core.progress import Progress, silent
from feint.models.catalog import DEFENDED_MODELS, HELD_OUT
from feint.models.declaration import declare

from .arguments import PathLike, as_list, as_path, optional_path, sized_for

if TYPE_CHECKING:
    from feint.benchmarks.scoring.report import Report
    from feint.data.sources import ImageSource

DEFAULT_DEFENSE = "purifier"


def score(
    clean: Any,
    adversarial: Any,
    *,
    task: str = "classification",
    models: Any = None,
    defenses: Any = "none",
    labels: Any = None,
    targets: Any = None,
    made_on: Any = (),
    label_base: int | None = None,
    eps: float | str | None = None,
    seed: int = 0,
    control: bool = True,
    cache: bool = True,
    device: str = "auto",
    precision: str = "float32",
    json: PathLike | None = None,
    csv: PathLike | None = None,
    html: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Report:
    """Measure how well attacks transfer, and which defences stop them.

    Args:
        clean: The folder that was attacked. In Python also anything that `attack` takes.
        adversarial: A folder for each attack. In Python also images in memory, or a dictionary of such by name.
        task: Or detection, or segmentation.
        models: timm or transformers names, or your own files; by default the five held-out models. In Python also
            torch modules and `UserModel`s.
        defenses: Each is scored; chain with +, as in jpeg:75+noise. In Python also functions, and lists to chain.
        labels: True labels or class folders; for other tasks, boxes or masks. In Python, for images in memory: an
            index from 0 or a name for each.
        targets: A CSV file with the class that each image was aimed at. In Python, as for `labels`.
        made_on: The models that images with no stamp were made on, so that their cells are marked white-box.
        label_base: What class numbers count from, if the data cannot tell.
        eps: The L∞ budget. By default each image's own, from its stamp, or else 16.
        seed: For everything random.
        control: Also score random noise at the same eps; on by default.
        cache: Keep predictions between runs; on by default.
        device: Where to run.
        precision: For timm and transformers models.
        json: Write every figure.
        csv: Write a row for each cell.
        html: Write a page with a heat map and a gallery.
        overwrite: Replace files that feint did not make.
        progress: Called with the work done, the work in all and a note.

    Returns:
        What the JSON report holds.
    """
    from feint.benchmarks.reports.writing import ReportFiles, publish_score
    from feint.benchmarks.scoring.cache import Cache, default_cache
    from feint.benchmarks.scoring.evaluator import Evaluator, Victims, launched_processes
    from feint.benchmarks.scoring.folders import ScoredFolders
    from feint.benchmarks.scoring.predictions import Predictions
    from feint.data.budget import parse_eps
    from feint.data.sources import open_source
    from feint.data.truth import TruthFiles
    from feint.defenses.registry import parse_defense
    from feint.models.registry import load_classifiers

    if task != "classification" and task not in TASKS:
        raise FeintError(f"no task '{task}'; {suggest(task, ['classification', *TASKS])}")
    chains = [parse_defense(spec) for spec in as_list(defenses)]
    check_distinct("defence", [chain.name for chain in chains])
    source = open_source(clean, "clean", paired=True)
    folders = ScoredFolders(
        source,
        _attacked(adversarial),
        None if eps is None else parse_eps(eps),
        seed,
        control,
        bool(html),
        made_on=[declare(spec).title for spec in as_list(made_on)],
    )
    files = ReportFiles(optional_path(json, "json"), optional_path(csv, "csv"), optional_path(html, "html"))
    files.check([Path(each) for each in (labels, targets) if isinstance(each, str | os.PathLike)], overwrite)
    with needs_extra("train"), ExitStack() as stack:
        processes = launched_processes(device)
        victims: Victims
        labelled = not source.folder or labels is not None or targets is not None
        if task == "classification":
            truth = TruthFiles.of(source, labels, targets, label_base, folders.names)
            classifiers = load_classifiers(
                sized_for(HELD_OUT if models is None else models, source.tensor_sizes), device, precision
            )
            truth.check([model.info for model in classifiers], source.folder)
            kept = stack.enter_context(closing(Cache(default_cache() if cache else None)))
            victims = Predictions(classifiers, truth, kept, seed)
        else:
            model, annotations = TASKS[task]
            if processes:
                raise FeintError(f"--task {task} runs in one process; start it without a launcher")
            if labels is None or targets is not None or label_base is not None:
                raise FeintError(f"--task {task} needs --labels, {annotations}, and takes no --targets or --label-base")
            from feint.benchmarks.tasks.run import TaskVictims, check_defenses, open_victims

            check_defenses(task, chains)
            opened = open_victims(
                task, as_list(models or model), as_path(labels, "labels"), folders.names, device, precision
            )
            victims = TaskVictims(task, opened, seed)
        is_leader = processes is None or processes.is_leader
        report = Evaluator(folders, victims, chains, processes).run(progress if is_leader else silent)
    if is_leader:
        publish_score(report, files, folders, victims, labelled=labelled)
    return report


def _attacked(adversarial: Any) -> list[ImageSource]:
    from feint.data.sources import open_source

    if isinstance(adversarial, Mapping):
        return [open_source(images, str(name), paired=True) for name, images in adversarial.items()]
    folders = isinstance(adversarial, list | tuple) and all(isinstance(each, str | os.PathLike) for each in adversarial)
    return [open_source(each, "adversarial", paired=True) for each in (adversarial if folders else [adversarial])]


def defend(
    source: PathLike,
    result: PathLike,
    *,
    models: Any = None,
    defenses: Any = DEFAULT_DEFENSE,
    labels: PathLike | None = None,
    label_base: int | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "float32",
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, int]:
    """Classify a folder behind defences, into the competition's result CSV.

    Args:
        source: A folder of images.
        result: The file that gets a name,label row for each.
        models: The classifiers whose mean probability decides; by default two ViT-Bs.
        defenses: The defences, applied in turn.
        labels: True labels or class folders, to report the accuracy on.
        label_base: What the written labels count from; by default as the competition counts.
        seed: For everything random.
        device: Where to run.
        precision: For timm and transformers models.
        overwrite: Replace a file that holds other rows.
        progress: Called with the work done, the work in all and a note.

    Returns:
        Each image's label.
    """
    from feint.core.files import lies_in
    from feint.data.classes import check_label_base
    from feint.defenses.folder import defend_folder
    from feint.defenses.registry import parse_defense
    from feint.models.registry import load_classifiers

    check_label_base(label_base)
    defense, paths = parse_defense(as_list(defenses)), (as_path(source, "source"), as_path(result, "result"))
    with needs_extra("train"):
        classifiers = load_classifiers(as_list(DEFENDED_MODELS if models is None else models), device, precision)
    truth = optional_path(labels, "labels")
    if truth and lies_in(paths[1], truth) and truth.is_file():
        raise FeintError(f"{truth} is also the result file; choose another")
    return defend_folder(
        classifiers,
        defense,
        *paths,
        truth=truth,
        label_base=label_base,
        seed=seed,
        overwrite=overwrite,
        progress=progress,
    )
