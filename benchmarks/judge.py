"""One scoring from start to finish, in one process or in a launcher's team."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from feint.models.catalog import HELD_OUT
from feint.models.registry import load_classifiers
from feint.submission.errors import FeintError, Incomplete, suggest
from feint.submission.parallel import under_launcher
from feint.submission.progress import Progress, silent

from . import layout, report_files
from .cache import Cache, default_cache
from .exhibits import exhibits
from .predictions import Predictions
from .report import Report, build_report, preamble
from .scoring import Scoring
from .tasks import TASKS
from .truth import TruthFiles

log = logging.getLogger(__name__)


class Judge:
    """It loads torch only for torch models and teams, so that ONNX files are scored without it."""

    def __init__(
        self, scoring: Scoring, models: Sequence[Any] | None, device: str, precision: str, progress: Progress
    ) -> None:
        self.scoring, self.models, self.device, self.precision = scoring, models, device, precision
        self.predictions: Predictions | None = None
        self.team = None
        if under_launcher():
            from feint.training.hardware import choose_device
            from feint.training.team import join_team

            self.team = join_team(choose_device(device))
        self.leads = self.team is None or self.team.leads
        self.progress = progress if self.leads else silent

    def classification(self, labels: Path | None, targets: Path | None, base: int | None, cache: bool) -> Report:
        scoring, team = self.scoring, self.team
        truth = TruthFiles(labels, targets, base, scoring.names)
        classifiers = load_classifiers(HELD_OUT if self.models is None else self.models, self.device, self.precision)
        truth.check([model.info for model in classifiers], scoring.clean)
        if team:
            team.check_alike([scoring.names, [model.info.facts["sha256"] for model in classifiers]], "images or models")
        with closing(Cache(default_cache() if cache else None)) as kept:
            self.predictions = Predictions(classifiers, kept, scoring.seed)
            scoring.classify(self.predictions, self.progress, *((team.rank, team.size) if team else ()))
        if team:
            team.check_alike(preamble(scoring), "images or libraries")
            self.predictions.merge(team.gather(self.predictions.rankings))
        return build_report(scoring, self.predictions, truth)

    def task(self, task: str, labels: Path | None, aimed: bool) -> Report:
        if task not in TASKS:
            raise FeintError(f"no task '{task}'; {suggest(task, ['classification', *TASKS])}")
        if self.team:
            raise FeintError(f"--task {task} runs in one process; start it without a launcher")
        model, annotations = TASKS[task]
        if not labels or aimed:
            raise FeintError(f"--task {task} needs --labels, {annotations}, and takes no --targets or --label-base")
        from feint.benchmarks.tasks.run import check_defenses, open_victims, score_task

        check_defenses(task, self.scoring.defenses)
        victims = open_victims(task, self.models or [model], labels, self.scoring.names, self.device, self.precision)
        return score_task(task, self.scoring, victims, self.progress)

    def publish(self, report: Report, files: Mapping[str, Path], labelled: bool) -> None:
        """Warn, write the reports, and raise if part of the input was bad."""
        if not self.leads:
            return
        for warning in layout.warnings(report):
            log.warning("%s", warning)
        writers: dict[str, Callable[[Path, Report], None]] = {
            "json": report_files.write_json,
            "csv": report_files.write_csv,
            "html": partial(report_files.write_html, exhibits=exhibits(self.scoring, self.predictions)),
        }
        unwritten = []
        for kind, path in files.items():
            try:
                writers[kind](path, report)
            except FeintError as error:
                unwritten.append(str(error))
        if unwritten:
            raise Incomplete("; ".join(unwritten), report)
        refused = [model["name"] for model in report["models"] if model["labels_refused"]]
        if refused and labelled:  # and not for class folders that nobody asked to use
            raise Incomplete(f"the labels were refused for {', '.join(refused)}", report)
        if unread := self.scoring.unreadable:
            raise Incomplete(f"{len(unread)} of {len(self.scoring.names)} clean images could not be read", report)
