"""`feint.score` and `feint.defend`."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .arguments import PathLike, as_list, needs_extra
from .submission.errors import FeintError, Incomplete, suggest
from .submission.progress import Progress, silent

if TYPE_CHECKING:
    from .training.team import Team

log = logging.getLogger(__name__)

DEFENDED_MODEL = "google/vit-base-patch16-224"
DEFAULT_DEFENSE = "purifier"


def score(
    clean: PathLike,
    adversarial: PathLike | Sequence[PathLike],
    *,
    task: str = "classification",
    models: Any = None,
    defenses: Any = "none",
    labels: PathLike | None = None,
    targets: PathLike | None = None,
    label_base: int | None = None,
    eps: float | str = 16,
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
) -> dict[str, Any]:
    """Score adversarial folders on each model behind each defence, and return what the JSON report holds."""
    from .benchmarks import layout, report_files
    from .benchmarks.cache import Cache, default_cache
    from .benchmarks.models import HELD_OUT, open_classifiers
    from .benchmarks.predictions import Predictions
    from .benchmarks.report import build_report, exhibits, preamble
    from .benchmarks.scoring import Scoring
    from .benchmarks.tasks import TASKS
    from .benchmarks.truth import TruthFiles
    from .defenses.chain import parse_defense
    from .submission.budget import parse_eps

    folders = [adversarial] if isinstance(adversarial, str | os.PathLike) else adversarial
    chains = [parse_defense(spec) for spec in as_list(defenses)]
    scoring = Scoring(Path(clean), [*map(Path, folders)], chains, parse_eps(eps), seed, control, bool(html))
    report_files.check_destinations([Path(path) for path in (json, csv, html) if path], overwrite)
    team = _join_team(device) if int(os.environ.get("WORLD_SIZE", 1)) > 1 else None
    if task == "classification":
        truth = TruthFiles(
            Path(labels) if labels else None, Path(targets) if targets else None, label_base, scoring.names
        )
        with needs_extra("train"):
            classifiers = open_classifiers(as_list(HELD_OUT if models is None else models), device, precision)
        truth.check([model.about for model in classifiers], scoring.clean)
        with closing(Cache(default_cache() if cache else None)) as kept:
            predictions = Predictions(classifiers, kept, seed)
            if team:
                scoring.classify(predictions, progress if team.leads else silent, team.rank, team.size)
                team.check_alike(
                    [preamble(scoring), [each.about.facts["sha256"] for each in classifiers]],
                    "images, models or libraries",
                )
                predictions.merge(team.gather(predictions.rankings))
            else:
                scoring.classify(predictions, progress)
        report = build_report(scoring, predictions, truth)
        if team and not team.leads:
            return report
    elif team:
        raise FeintError(f"--task {task} runs in one process; start it without a launcher")
    else:
        if task not in TASKS:
            raise FeintError(f"no task '{task}'; {suggest(task, ['classification', *TASKS])}")
        model, annotations = TASKS[task]
        if not labels or targets or label_base is not None:
            raise FeintError(f"--task {task} needs --labels, {annotations}, and takes no --targets or --label-base")
        with needs_extra("train"):
            from .benchmarks.tasks.run import check_defenses, open_victims, score_task
        check_defenses(task, chains)
        victims = open_victims(task, as_list(models or model), Path(labels), scoring.names, device, precision)
        report, predictions = score_task(task, scoring, victims, progress), None
    for warning in layout.warnings(report):
        log.warning("%s", warning)
    if json:
        report_files.write_json(Path(json), report)
    if csv:
        report_files.write_csv(Path(csv), report)
    if html:
        report_files.write_html(Path(html), report, exhibits(scoring, predictions))
    refused = [model["name"] for model in report["models"] if model["labels_refused"]]
    if refused and (labels or targets):  # and not for class folders that nobody asked to use
        raise Incomplete(f"the labels were refused for {', '.join(refused)}", report)
    if scoring.unreadable:
        raise Incomplete(f"{len(scoring.unreadable)} of {len(scoring.names)} clean images could not be read", report)
    return report


def _join_team(device: str) -> "Team":
    with needs_extra("train"):
        from .training.hardware import choose_device
        from .training.team import join_team

    return join_team(choose_device(device))


def defend(
    source: PathLike,
    result: PathLike,
    *,
    models: Any = None,
    defenses: Any = DEFAULT_DEFENSE,
    label_base: int | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "float32",
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, int]:
    """Classify a folder with an ensemble behind a chain of defences, into the competition's result CSV."""
    from .benchmarks.models import open_classifiers
    from .defenses.chain import parse_defense
    from .defenses.defend import defend_folder
    from .submission.classes import check_label_base

    check_label_base(label_base)
    defense = parse_defense(as_list(defenses))
    with needs_extra("train"):
        classifiers = open_classifiers(as_list(DEFENDED_MODEL if models is None else models), device, precision)
    folders = Path(source), Path(result)
    return defend_folder(
        classifiers, defense, *folders, label_base=label_base, seed=seed, overwrite=overwrite, progress=progress
    )
