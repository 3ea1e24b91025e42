"""Render the committed results into Markdown pages, between their `<!-- table -->` and `<!-- end -->` marks.

python -m feint.benchmarks.results.tables docs/*.md
"""

import json
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from feint.benchmarks.papers import EXPERIMENTS
from feint.benchmarks.papers.results import markdown, page
from feint.benchmarks.reports.layout import lead, percent, with_interval

Rows = list[list[str]]

RESULTS = Path(__file__).parent


def load(name: str) -> dict[str, Any]:
    results: dict[str, Any] = json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8"))
    return results


def pick(rows: list[Any], **wanted: str) -> list[Any]:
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


def versus() -> Rows:
    rows = [["eps", "images", "`default`", "other attack", "fooled", "lead of `default`"]]
    for report in (load(f"versus-{eps}") for eps in (16, 4, 8, 32)):
        for row in report["differences"]:
            ours, theirs = (
                percent(pick(report["means"], attack=row[key])[0]["fooling_rate"]) for key in ("attack", "over")
            )
            rows.append(
                [str(report["eps"]), str(report["images"]["n"]), ours, row["over"], theirs, lead(row, "fooling_rate")]
            )
    return rows


def targeted() -> Rows:
    reports, key = [load("targeted"), load("versus-targeted")], "target_hit_rate"
    rows = [["attack", "images", "on target", *(model["name"] for model in reports[0]["models"]), "fooled"]]
    for report in reports:
        for name in (attack["name"] for attack in report["attacks"]):
            (mean,) = pick(report["means"], attack=name)
            each = [percent(row[key]) for row in pick(report["results"], attack=name)]
            rows.append([name, str(mean["n"]), with_interval(mean, key), *each, percent(mean["fooling_rate"])])
    (row,) = reports[1]["differences"]
    return [
        *rows,
        [f"*lead of {row['attack']}*", rows[-1][1], lead(row, key), *[""] * len(each), lead(row, "fooling_rate")],
    ]


def defenses() -> Rows:
    reports = load("defenses"), load("baselines")
    means = [mean for report in reports for mean in report["means"]]
    names = list(dict.fromkeys(mean["attack"] for mean in means))
    rows = [["defence", "clean accuracy", *names]]
    for defense in dict.fromkeys(mean["defense"] for mean in means):
        found = pick(means, defense=defense)
        cells = {mean["attack"]: f"{percent(mean['fooling_rate'])} / {percent(mean['error_rate'])}" for mean in found}
        rows.append([defense, percent(found[0]["clean_accuracy"]), *(cells.get(name, "not run") for name in names)])
    return rows


def sizes() -> Rows:
    rows = [["side in pixels", "fooled", "by noise"]]
    for side in (96, 224, 299, 640, 2000):
        attack, noise = load(f"size-{side}")["means"]
        rows.append([str(side), with_interval(attack), percent(noise["fooling_rate"])])
    return rows


def speed_targets() -> Rows:
    cases = {name: case["processes"] for name, case in load("speed")["cases"].items()}
    folder, cold, photo = cases["folder"], cases["cold"], cases["12 megapixels"]
    default, fast, copy = folder["default"], folder["fast"], photo["Pillow, level 0"]
    many, fewer = cases["10,000"]["default"], cases["1,000"]["default"]
    step = load("training-speed")["seconds"]["training step"]

    def ratio(first: dict[str, float], second: dict[str, float], key: str = "seconds") -> float:
        return first[key] / second[key]

    ratios = [  # with the aim, and the decimals to show
        ("the standard generator's time to `default`'s", "at least 50", ratio(folder["standard"], default), 0),
        ("the standard generator's time to `fast`'s", "at least 100", ratio(folder["standard"], fast), 0),
        ("`default`'s time to the floor", "", ratio(default, folder["floor"]), 1),
        ("`fast`'s time to the floor", "", ratio(fast, folder["floor"]), 1),
        ("one image, cold, to importing the libraries", "at most 1.5", ratio(cold["default"], cold["imports"]), 2),
        ("12 megapixels, to Pillow's fastest copy as PNG", "at most 1.5", ratio(photo["default"], copy), 2),
        ("time an image, 10,000 to 1,000", "0.9 to 1.1", ratio(many, fewer) / 10, 2),
        ("memory, 10,000 to 1,000", "0.9 to 1.1", ratio(many, fewer, "peak_mb"), 2),
        ("a plain training step's time to feint's", "at least 2", step["plain"] / step["feint"], 1),
    ]
    return [["ratio", "aim", "measured"], *([name, aim, f"{value:.{places}f}"] for name, aim, value, places in ratios)]


def speed() -> Rows:
    results = load("speed")
    rows = [["images", "process", "seconds", "ms an image", "peak MB", "KB written an image"]]
    for name, case in results["cases"].items():
        title = name if name.replace(",", "") == str(case["n"]) else f"{case['n']}, {name}"
        for process, run in case["processes"].items():
            each = f"{1000 * run['seconds'] / case['n']:,.1f}", f"{1000 * run['written_mb'] / case['n']:,.0f}"
            rows.append([title, process, f"{run['seconds']:.2f}", each[0], f"{run['peak_mb']:.0f}", each[1]])
    return rows + [
        ["a few", name, "", f"{1000 * seconds:,.0f}", "", ""] for name, seconds in results["gradient methods"].items()
    ]


def command_speed() -> Rows:
    rows = [["job", "seconds: command", "function", "peak MB"]]
    for name, runs in load("command-speed")["commands"].items():
        rows.append([name, *(f"{run['seconds']:.1f}" for run in runs.values()), f"{runs['command']['peak_mb']:.0f}"])
    return rows


def peers() -> Rows:
    results = load("peers")["results"]
    rows = [["method", "fooled: feint", "torchattack", "seconds per image: feint", "torchattack"]]
    for pair in zip(pick(results, tool="feint"), pick(results, tool="torchattack"), strict=True):
        seconds = [f"{row['seconds_per_image']:.2g}" for row in pair]
        rows.append([pair[0]["method"], *(percent(row["fooling_rate"]) for row in pair), *seconds])
    return rows


def beside_plain(results: str) -> Rows:
    rows = [["seconds for a batch", "feint", "plain float32 loop", "times as fast"]]
    for name, seconds in load(results)["seconds"].items():
        ours, plain = seconds["feint"], seconds["plain"]
        rows.append([name, f"{ours:.2f}", f"{plain:.2f}", f"{plain / ours:.1f}"])
    return rows


TABLES: dict[str, Callable[[], Rows]] = {
    table.__name__: table
    for table in (generators, versus, targeted, defenses, sizes, speed_targets, speed, command_speed, peers)
} | {f"{name}_speed": partial(beside_plain, f"{name}-speed") for name in ("apr", "training")}


def render(text: str) -> str:
    def block(mark: re.Match[str]) -> str:
        content = page(load(f"papers/{mark[1]}")) if mark[1] in EXPERIMENTS else markdown(TABLES[mark[1]]())
        return f"<!-- {mark[1]} -->\n\n{content}\n\n<!-- end -->"

    return re.sub(r"<!-- ([\w-]+) -->.*?<!-- end -->", block, text, flags=re.DOTALL)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(render(path.read_text(encoding="utf-8")), encoding="utf-8")
