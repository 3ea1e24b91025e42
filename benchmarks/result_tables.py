"""Render the committed results into Markdown pages, between their `<!-- table -->` and `<!-- end -->` marks.

python -m feint.benchmarks.result_tables docs/*.md
"""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .layout import percent, with_interval
from .reproduce import EXPERIMENTS
from .reproduce.findings import markdown, page

Rows = list[list[str]]

RESULTS = Path(__file__).parent / "results"


def load(name: str) -> dict[str, Any]:
    results: dict[str, Any] = json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8"))
    return results


def pick(rows: list[dict[str, Any]], **wanted: str) -> list[dict[str, Any]]:
    return [row for row in rows if wanted.items() <= row.items()]


def generators() -> Rows:
    reports = [load(f"eps-{eps}") for eps in (16, 4, 8, 12, 32)]
    rows = [["attack", "eps", "mean", *(model["name"] for model in reports[0]["models"]), "noise"]]
    for report in reports:
        (noise,) = pick(report["means"], attack="noise control")
        for name in (attack["name"] for attack in report["attacks"]):
            (mean,) = pick(report["means"], attack=name)
            each = [percent(row["fooling_rate"]) for row in pick(report["results"], attack=name)]
            rows.append([name, str(report["eps"]), with_interval(mean), *each, percent(noise["fooling_rate"])])
    return rows


def defenses() -> Rows:
    report, times = load("defenses"), load("speed")["times"]
    names = [attack["name"] for attack in report["attacks"]]
    rows = [["defence", "clean accuracy", *names]]
    for defense in (defense["name"] for defense in report["defenses"]):
        means = [pick(report["means"], attack=name, defense=defense)[0] for name in names]
        cells = [f"{percent(mean['fooling_rate'])} / {percent(mean['error_rate'])}" for mean in means]
        rows.append([defense, percent(means[-1]["clean_accuracy"]), *cells])
    return [*rows, ["*seconds per image*", "", *(f"{times[name]['seconds_per_image']:.2g}" for name in names)]]


def sizes() -> Rows:
    rows = [["side in pixels", "fooled", "by noise"]]
    for side in (96, 224, 640):
        attack, noise = load(f"size-{side}")["means"]
        rows.append([str(side), with_interval(attack), percent(noise["fooling_rate"])])
    return rows


def speed() -> Rows:
    times = load("speed")["times"]
    rows = [["process", "images", "seconds", "ms per image", "times as fast", "peak MB"]]
    for name in ("standard", "default", "fast", "noise", "packed"):
        seconds = times[name]["seconds_per_image"]
        ratio = times["standard"]["seconds_per_image"] / seconds
        whole = [str(times[name]["n"]), f"{seconds * times[name]['n']:.2f}"]
        rows.append([name, *whole, f"{1000 * seconds:.1f}", f"{ratio:.0f}", f"{times[name]['peak_mb']:.0f}"])
    return rows


def peers() -> Rows:
    results = load("peers")["results"]
    rows = [["method", "fooled: feint", "torchattack", "seconds per image: feint", "torchattack"]]
    for pair in zip(pick(results, tool="feint"), pick(results, tool="torchattack"), strict=True):
        seconds = [f"{row['seconds_per_image']:.2g}" for row in pair]
        rows.append([pair[0]["method"], *(percent(row["fooling_rate"]) for row in pair), *seconds])
    return rows


def apr_speed() -> Rows:
    rows = [["seconds for a batch", "feint", "plain float32 loop", "times as fast"]]
    for name, seconds in load("apr-speed")["seconds"].items():
        ours, plain = seconds["feint"], seconds["plain"]
        rows.append([name, f"{ours:.2f}", f"{plain:.2f}", f"{plain / ours:.1f}"])
    return rows


TABLES: dict[str, Callable[[], Rows]] = {
    table.__name__: table for table in (generators, defenses, sizes, speed, peers, apr_speed)
}


def render(text: str) -> str:
    def block(mark: re.Match[str]) -> str:
        content = page(load(f"papers/{mark[1]}")) if mark[1] in EXPERIMENTS else markdown(TABLES[mark[1]]())
        return f"<!-- {mark[1]} -->\n\n{content}\n\n<!-- end -->"

    return re.sub(r"<!-- ([\w-]+) -->.*?<!-- end -->", block, text, flags=re.DOTALL)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(render(path.read_text(encoding="utf-8")), encoding="utf-8")
