"""Writing a report as JSON, CSV or HTML."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from feint.submission.csv_text import csv_text
from feint.submission.errors import FeintError
from feint.submission.files import check_destination_file, not_ours, write_whole

from . import layout
from .gallery import Exhibit
from .report import Report

MARK = b"feint_score"  # stands near the start of all three


def check_destinations(paths: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise FeintError("each report needs a file of its own")
    for path in paths:
        check_destination_file(path)
        if os.path.realpath(path) in map(os.path.realpath, inputs):
            raise FeintError(f"{path} is also an input; choose another file for the report")
        if path.is_file() and not overwrite:
            with path.open("rb") as file:
                if MARK not in file.read(128):
                    raise not_ours(path)


def _write(path: Path, text: str) -> None:
    write_whole(path, [text.encode(errors="backslashreplace")], durable=True)


def write_json(path: Path, report: Report) -> None:
    _write(path, json.dumps(report, indent=1) + "\n")


def write_csv(path: Path, report: Report) -> None:
    """One row for each cell, each with all that is needed to repeat it."""
    models = {model["name"]: model for model in report["models"]}
    attacks = {attack["name"]: attack for attack in report["attacks"]}
    rows = []
    for result in report["results"] + report["control"]:
        attack = attacks.get(result["attack"], {})
        row = {"feint_score": report["feint_score"], "eps": report["eps"], "seed": report["seed"]}
        for key, value in result.items():
            if key.endswith("_interval"):
                row |= dict(zip((key.replace("interval", end) for end in ("low", "high")), value or (), strict=False))
            else:
                row[key] = value
        row |= {key: attack.get(key) for key in ("linf", "l2", "psnr")}
        row |= {key: len(attack.get(key, ())) for key in ("failed", "over_budget")}
        generators = " ".join(str(stamp.get("sha256", "")) for stamp in attack.get("made_by", ())).strip()
        row |= {"clean_sha256": report["images"]["sha256"], "adversarial_sha256": attack.get("sha256")}
        rows.append(row | {"generator_sha256": generators, "model_sha256": models[result["model"]]["sha256"]})
    header = list({key: None for row in rows for key in row})
    write_rows(path, [header, *([row.get(key) for key in header] for row in rows)])


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    _write(path, csv_text(rows))


def write_html(path: Path, report: Report, exhibits: Sequence[Exhibit]) -> None:
    import jinja2

    source = (Path(__file__).parent / "templates" / "report.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    _write(path, template.render(report=report, exhibits=exhibits, layout=layout))
