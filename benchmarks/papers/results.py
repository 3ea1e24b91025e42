"""What an experiment found, as tables, and as files."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from feint.benchmarks.reports.layout import percent
from feint.benchmarks.scoring.report import Report, Row, figure
from feint.core import formats

KEPT = (
    *("attack", "model", "defense", "access", "n", "fooling_rate", "error_rate", "clean_accuracy"),
    *("clean_map", "map", "clean_jaccard", "jaccard"),
)


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]  # the header first


def cells(report: Report, attack: str, models: Iterable[str], defense: str = "none") -> list[Row]:
    found = {row["model"]: row for row in report["results"] if (row["attack"], row["defense"]) == (attack, defense)}
    return [found[model] for model in models]


def starred(row: Row, share: float) -> str:
    return percent(share) + r"\*" * (row["access"] == "white-box")


def short_name(model: str) -> str:
    return re.sub(r"^.*/|\.\w*in1k\b|@299$|[_-]patch\d+([_-]window7)?[_-]224", "", model)


def markdown(rows: Sequence[Sequence[str]]) -> str:
    header, *body = rows
    escaped = ([re.sub(r"([|<\[])", r"\\\1", cell) for cell in row] for row in (header, ["---"] * len(header), *body))
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


def page(results: dict[str, Any]) -> str:
    return "\n\n".join(f"{table['title']}:\n\n{markdown(table['rows'])}" for table in results["tables"])


def summary(report: Report) -> dict[str, Any]:
    """Enough of a score to check each figure of a table."""
    columns = [key for key in KEPT if key in report["results"][0]]
    return {
        "eps": report["eps"],
        "images": report["images"],
        "models": {model["name"]: [model["sha256"], model.get("hardware")] for model in report["models"]},
        "columns": columns,
        "cells": [[figure(row, key) for key in columns] for row in report["results"]],
    }


def to_json(results: dict[str, Any]) -> str:
    """With each innermost list on one line."""
    text = json.dumps({"feint_reproduce": formats.EXPERIMENT, **results}, indent=1)
    return re.sub(r"\[\n[^\[\]{}]*\n *\]", lambda found: json.dumps(json.loads(found[0])), text) + "\n"
