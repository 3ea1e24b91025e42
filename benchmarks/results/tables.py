"""Render the committed results into Markdown pages, between their `<!-- table -->` and `<!-- end -->` marks.

python -m feint.benchmarks.results.tables docs/*.md
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from feint.benchmarks.papers import EXPERIMENTS
from feint.benchmarks.papers.results import markdown, page, short_name
from feint.benchmarks.reports.layout import lead, percent, with_interval

Rows = list[list[str]]

RESULTS = Path(__file__).parent
COLUMNS = ("images", "mean", "Inception-v4", "ResNet-18", "MobileNet-v3", "ViT-B", "Swin-T")
HITS = "target_hit_rate"


def load(name: str) -> dict[str, Any]:
    results: dict[str, Any] = json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8"))
    return results


def pick(rows: list[Any], **wanted: object) -> list[Any]:
    return [row for row in rows if wanted.items() <= row.items()]


def _by_model(report: dict[str, Any], attack: str, key: str = "fooling_rate") -> list[str]:
    """The number of images, the mean, and each model's figure."""
    (mean,) = pick(report["means"], attack=attack)
    each = [percent(row[key]) for row in pick(report["results"] + report["control"], attack=attack)]
    return [str(mean["n"]), with_interval(mean, key), *each]


def _attacks(*names: str) -> list[tuple[dict[str, Any], str]]:
    return [(report, attack["name"]) for report in map(load, names) for attack in report["attacks"]]


def generators() -> Rows:
    found = _attacks("eps-16", "atn-16", "eps-8", "eps-4")
    found.insert(4, (load("eps-16"), "noise control"))
    return [
        ["attack", "eps", *COLUMNS],
        *([name, str(report["eps"]), *_by_model(report, name)] for report, name in found),
    ]


def refinement() -> Rows:
    rows = [["rate", "eps", *COLUMNS]]
    for report, name in _attacks("refined-targeted", "refined-4", "refined-8", "refined-16"):
        title, key = ("on target", HITS) if name == "targeted" else ("fooled", "fooling_rate")
        rows.append([title, str(report["eps"]), *_by_model(report, name, key)])
    return rows


def versus() -> Rows:
    rows = [["images", "`default`", "other attack", "fooled", "lead of `default`"]]
    for report in map(load, ("versus-mi-fgsm", "versus-bsr")):
        (row,), (ours, theirs) = report["differences"], (percent(mean["fooling_rate"]) for mean in report["means"])
        rows.append([str(report["images"]["n"]), ours, row["over"], theirs, lead(row, "fooling_rate")])
    return rows


def targeted() -> Rows:
    found = _attacks("targeted", "few-targets")
    return [["generator", *COLUMNS], *([name, *_by_model(report, name, HITS)] for report, name in found)]


def defenses() -> Rows:
    rows = [["defence", "clean accuracy", "fooled", "error"]]
    for mean in load("defenses")["means"]:
        rows.append(
            [mean["defense"], percent(mean["clean_accuracy"]), with_interval(mean), percent(mean["error_rate"])]
        )
    return rows


def packed_defense() -> Rows:
    rows = [["images", "n", "in the pool", "ViT-B alone", "the default defence", "seconds for 100"]]
    for row in load("packed-defense")["results"]:
        rates = with_interval(row, "undefended"), with_interval(row, "accuracy")
        seconds = f"{100 * row['seconds'] / row['n']:.0f}"
        rows.append([row["folder"], str(row["n"]), "yes" if row["in_pool"] else "no", *rates, seconds])
    point = load("packed-defense")["white_box"]
    return [*rows, ["white-box", str(point["n"]), "no", "-", with_interval(point, "robust_accuracy"), "-"]]


def shipped_surrogate() -> Rows:
    report = load("apr-shipped")
    rows = [["attack", "images", *(short_name(model["name"]) for model in report["models"]), "mean"]]
    for mean in report["means"]:
        cells = pick(report["results"] + report["control"], attack=mean["attack"])
        high, low = (100 * (1 - end) for end in mean["error_rate_interval"])
        if len(rows) == 1:
            rows.append(["none", str(mean["n"]), *(percent(each["clean_accuracy"]) for each in (*cells, mean))])
        each = [percent(1 - cell["error_rate"]) for cell in cells]
        rows.append(
            [mean["attack"], str(mean["n"]), *each, f"{percent(1 - mean['error_rate'])} ({low:.0f}-{high:.0f})"]
        )
    return rows


def sizes() -> Rows:
    rows = [["side in pixels", "fooled", "by noise"]]
    for side in (32, 96, 640):
        attack, noise = load(f"size-{side}")["means"]
        rows.append([str(side), with_interval(attack), percent(noise["fooling_rate"])])
    return rows


def speed() -> Rows:
    rows = [["images", "process", "seconds", "ms an image", "peak MB", "KB written an image"]]
    for name, case in load("speed")["attacks"].items():
        title = name if name.replace(",", "") == str(case["n"]) else f"{case['n']}, {name}"
        for process, run in case["processes"].items():
            each = f"{1000 * run['seconds'] / case['n']:,.1f}", f"{1000 * run['written_mb'] / case['n']:,.0f}"
            rows.append([title, process, f"{run['seconds']:.2f}", each[0], f"{run['peak_mb']:.0f}", each[1]])
    return rows


def peers() -> Rows:
    results = load("speed-peers")["peers"]["results"]
    rows = [["method", "fooled: feint", "torchattack", "seconds an image: feint", "torchattack", "times as fast"]]
    for pair in zip(pick(results, tool="feint"), pick(results, tool="torchattack"), strict=True):
        seconds = [f"{row['seconds_per_image']:.2g}" for row in pair]
        ratio = f"{pair[1]['seconds_per_image'] / pair[0]['seconds_per_image']:.1f}"
        rows.append([pair[0]["method"], *(percent(row["fooling_rate"]) for row in pair), *seconds, ratio])
    return rows


def training_speed() -> Rows:
    ours, plain = (load("speed")["training"][key] for key in ("feint", "plain"))
    return [
        ["seconds a step: feint", "plain float32 loop", "times as fast"],
        [f"{ours:.2f}", f"{plain:.2f}", f"{plain / ours:.1f}"],
    ]


def refinement_speed() -> Rows:
    rows: dict[str, list[str]] = {}
    for row in load("speed-refinement")["refinement"]["results"]:
        case = f"{'on target' if row['targeted'] else 'fooled'}, eps {row['eps']}"
        rows.setdefault(case, [case]).append(f"{percent(row['rate'])} in {row['seconds_per_image']:.2g} s")
    return [["rate", "feint, one pass", "feint, refined", "DI-FGSM"], *rows.values()]


def robustness_speed() -> Rows:
    rows = [["model", "images", "tool", "accuracy at eps 1, 2, 4, 8", "seconds"]]
    for name, found in load("speed-robustness")["robustness"]["models"].items():
        for tool in ("feint", "AutoAttack"):
            accuracies = ", ".join(map(percent, found[tool]["accuracy"]))
            rows.append([name, str(found["n"]), tool, accuracies, f"{found[tool]['seconds']:.1f}"])
    return rows


STRENGTHS = (generators, refinement, versus, targeted, defenses, packed_defense, sizes)
SPEEDS = (speed, peers, training_speed, refinement_speed, robustness_speed)
TABLES = {table.__name__: table for table in (*STRENGTHS, *SPEEDS, shipped_surrogate)}


def render(text: str) -> str:
    def block(mark: re.Match[str]) -> str:
        content = page(load(f"papers/{mark[1]}")) if mark[1] in EXPERIMENTS else markdown(TABLES[mark[1]]())
        return f"<!-- {mark[1]} -->\n\n{content}\n\n<!-- end -->"

    return re.sub(r"<!-- ([\w-]+) -->.*?<!-- end -->", block, text, flags=re.DOTALL)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(render(path.read_text(encoding="utf-8")), encoding="utf-8")
