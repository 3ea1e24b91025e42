"""Writing a report as JSON, CSV or HTML."""

import json
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from feint.benchmarks.scoring.evaluator import Victims
from feint.benchmarks.scoring.folders import ScoredFolders
from feint.benchmarks.scoring.report import Report, figure
from feint.core.csv_text import write_rows
from feint.core.errors import FeintError, Incomplete
from feint.core.files import check_destination_file, not_ours, write_text

from . import layout
from .gallery import examples

log = logging.getLogger(__name__)

MARK = re.compile(rb"feint_(score|evaluate)")  # stands near the start of each


@dataclass(frozen=True)
class ReportFiles:
    json: Path | None = None
    csv: Path | None = None
    html: Path | None = None

    def check(self, inputs: Sequence[Path | None], overwrite: bool) -> None:
        """Before the work is done, so that none is wasted."""
        paths = [path for path in (self.json, self.csv, self.html) if path]
        if len({os.path.realpath(path) for path in paths}) < len(paths):
            raise FeintError("each report needs a file of its own")
        for path in paths:
            check_destination_file(path)
            if os.path.realpath(path) in map(os.path.realpath, filter(None, inputs)):
                raise FeintError(f"{path} is also an input; choose another file for the report")
            if path.is_file() and not overwrite:
                with path.open("rb") as file:
                    if not MARK.search(file.read(128)):
                        raise not_ours(path)

    def write(self, report: Any, **writers: Callable[[Path], None]) -> None:
        """A file that cannot be written costs neither the others nor the report."""
        problems = []
        for kind, write in ({"json": lambda path: write_json(path, report)} | writers).items():
            try:
                if path := getattr(self, kind):
                    write(path)
            except FeintError as error:
                problems.append(str(error))
        if problems:
            raise Incomplete("; ".join(problems), report)


def publish_score(report: Report, files: ReportFiles, folders: ScoredFolders, victims: Victims, labelled: bool) -> None:
    """Warn, write the reports, and raise if part of the input was bad."""
    for warning in layout.warnings(report):
        log.warning("%s", warning)
    files.write(
        report,
        csv=lambda path: write_csv(path, report),
        html=lambda path: write_page(
            path, "score.html", report=report, examples=examples(folders, victims), layout=layout
        ),
    )
    refused = [model["name"] for model in report["models"] if model["labels_refused"]]
    if refused and labelled:  # and not for class folders that nobody asked to use
        raise Incomplete(f"the labels were refused for {', '.join(refused)}", report)
    if unread := folders.unreadable:
        raise Incomplete(f"{len(unread)} of {len(folders.names)} clean images could not be read", report)


def write_json(path: Path, report: object) -> None:
    write_text(path, json.dumps(report, indent=1) + "\n")


def write_csv(path: Path, report: Report) -> None:
    """One row for each cell, each with all that is needed to repeat it."""
    models = {model["name"]: model for model in report["models"]}
    attacks = {attack["name"]: attack for attack in report["attacks"]}
    rows = []
    for result in report["results"] + report["control"]:
        attack: Mapping[str, Any] = attacks.get(result["attack"], {})
        eps = next(each["eps"][-1] for each in attacks.values() if result["attack"] in (each["name"], each["control"]))
        row: dict[str, Any] = {"feint_score": report["feint_score"], "eps": eps, "seed": report["seed"]}
        for key, value in result.items():
            if key.endswith("_interval"):
                row |= dict(
                    zip(
                        (key.replace("interval", end) for end in ("low", "high")),
                        figure(result, key) or (),
                        strict=False,
                    )
                )
            else:
                row[key] = value
        row |= {key: attack.get(key) for key in ("linf", "l2", "psnr")}
        row |= {key: len(attack.get(key, ())) for key in ("failed", "over_budget")}
        generators = " ".join(str(stamp.get("sha256", "")) for stamp in attack.get("made_by", ())).strip()
        row |= {"clean_sha256": report["images"]["sha256"], "adversarial_sha256": attack.get("sha256")}
        rows.append(row | {"generator_sha256": generators, "model_sha256": models[result["model"]]["sha256"]})
    header = list({key: None for row in rows for key in row})
    write_rows(path, [header, *([row.get(key) for key in header] for row in rows)])


def write_page(path: Path, template: str, **values: object) -> None:
    import jinja2

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    write_text(path, pages.get_template(template).render(values))
