"""`feint.score` and `feint.defend`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from feint.submission.progress import Progress, silent

from .arguments import PathLike, as_list, needs_extra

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
) -> dict[str, Any]:
    """Score adversarial folders on each model behind each defence, and return what the JSON report holds."""
    from feint.benchmarks.judge import Judge
    from feint.benchmarks.scoring import Scoring
    from feint.defenses.chain import parse_defense
    from feint.submission.budget import parse_eps

    from .benchmarks import report_files

    folders = [adversarial] if isinstance(adversarial, str | os.PathLike) else adversarial
    chains = [parse_defense(spec) for spec in as_list(defenses)]
    scoring = Scoring(
        Path(clean), [*map(Path, folders)], chains, None if eps is None else parse_eps(eps), seed, control, bool(html)
    )
    files = {kind: Path(path) for kind, path in {"json": json, "csv": csv, "html": html}.items() if path}
    label_file, target_file = (Path(path) if path else None for path in (labels, targets))
    report_files.check_destinations([*files.values()], [*filter(None, (label_file, target_file))], overwrite)
    with needs_extra("train"):
        judge = Judge(scoring, None if models is None else as_list(models), device, precision, progress)
        if task == "classification":
            report = judge.classification(label_file, target_file, label_base, cache)
        else:
            report = judge.task(task, label_file, aimed=bool(targets) or label_base is not None)
    judge.publish(report, files, labelled=bool(labels or targets))
    return report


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
    from feint.defenses.chain import parse_defense
    from feint.defenses.defend import defend_folder
    from feint.models.registry import load_classifiers
    from feint.submission.classes import check_label_base

    check_label_base(label_base)
    defense = parse_defense(as_list(defenses))
    with needs_extra("train"):
        classifiers = load_classifiers(as_list(DEFENDED_MODEL if models is None else models), device, precision)
    folders = Path(source), Path(result)
    return defend_folder(
        classifiers, defense, *folders, label_base=label_base, seed=seed, overwrite=overwrite, progress=progress
    )
