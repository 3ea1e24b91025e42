"""What the terminal table and the HTML page say, as plain text."""

from collections.abc import Iterator
from dataclasses import dataclass

from feint.benchmarks.scoring.report import AttackSummary, Report, Row, as_row, figure

COLUMNS = {
    "fooling_rate": "fooled",
    "noise": "by noise",
    "clean_accuracy": "clean acc.",
    "error_rate": "error",
    "top5_error_rate": "top-5 err.",
    "success_rate": "success",
    "target_hit_rate": "on target",
}
LEGEND = (
    "All in %, with the 95% interval of the first. Fooled: the answer differs from the clean answer behind the "
    "same defence. By noise: the same for random signs at this eps. Error: not the true label, when clean or "
    "attacked. Success: errors among the images first classified correctly. A mean leaves out white-box models. "
    "In pool: the purifier trained on this attack."
)
METRICS = {
    "detection": ("map", "mAP", "COCO's mean average precision, over IoU 0.5 to 0.95"),
    "segmentation": ("jaccard", "Jaccard", "the overlap of the propagated masks with the true ones"),
}
CAVEAT = (
    "Surviving a transferred attack does not show that a model or defence is robust. For a white-box test, run "
    "`feint evaluate CLEAN --models MODEL --defenses DEFENCE`."
)
MOST_COMMON = "most common answer"
MOST_NAMED = 10
IMPLAUSIBLE = 0.1


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    blocks: list[list[list[str]]]  # rows of cells, for each defence
    numbers: range  # the columns that hold figures
    footer: str = ""


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def with_interval(row: Row, key: str = "fooling_rate") -> str:
    return "{} ({:.0f}-{:.0f})".format(percent(figure(row, key)), *(100 * x for x in figure(row, f"{key}_interval")))


def lead(row: Row, key: str) -> str:
    """A difference in points, with its interval."""
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(
        *(100 * x for x in (figure(row, key), *figure(row, f"{key}_interval")))
    )


def _control(report: Report, attack: str) -> str:
    return next(each["control"] for each in report["attacks"] if each["name"] == attack)


def budgets(attack: AttackSummary) -> str:
    low, high = attack["eps"][0], attack["eps"][-1]
    return f"eps {low}" if low == high else f"eps {low} to {high}"


def rows_with_means(report: Report, attack: str, defense: str) -> list[Row]:
    def among(rows: list[Row], name: str) -> list[Row]:
        return [row for row in rows if (row["attack"], row["defense"]) == (name, defense)]

    noise = {row["model"]: row["fooling_rate"] for row in among(report["control"], _control(report, attack))}
    rows = [row | as_row({"noise": noise.get(row["model"])}) for row in among(report["results"], attack)]
    for mean in among(report["means"], attack)[:1] if len(rows) > 1 else ():
        by_noise = sum(noise[model] for model in mean["models"]) / len(mean["models"]) if noise else None
        rows.append(mean | as_row({"model": "mean", "noise": by_noise}))
    return rows


def legend(report: Report) -> str:
    if report["task"] not in METRICS:
        return LEGEND
    _, title, meaning = METRICS[report["task"]]
    return f"All in %. {title} is {meaning}; a stronger attack leaves less. By noise: with random signs at this eps."


def tables(report: Report) -> Iterator[Table]:
    for attack in report["attacks"]:
        header, blocks = (_task_figures if report["task"] in METRICS else _rates)(report, attack["name"])
        sizes = [f"L∞ {attack['linf']}", f"L2 {attack['l2'] or 0:.0f}"]
        sizes += [f"PSNR {attack['psnr']:.1f} dB"] if attack["psnr"] else []
        yield Table(
            f"{attack['name']}: {report['images']['n']} images, {budgets(attack)} ({', '.join(sizes)})",
            ["defence", "model", "access", *header],
            blocks,
            range(3, 3 + len(header) - (header[-1] == MOST_COMMON)),
        )
    if rows := report["differences"]:
        keys = [key for key in COLUMNS if all(key in row for row in rows)]
        yield Table(
            f"The lead of {rows[0]['attack']}, in points, with 95% intervals paired by image",
            ["defence", "over", "models", *(COLUMNS[key] for key in keys)],
            [
                [
                    [row["defense"], row["over"], str(len(row["models"])), *(lead(row, key) for key in keys)]
                    for row in rows
                ]
            ],
            range(2, 3 + len(keys)),
        )


def _rates(report: Report, attack: str) -> tuple[list[str], list[list[list[str]]]]:
    blocks = [rows_with_means(report, attack, defense["name"]) for defense in report["defenses"]]
    keys = [key for key in COLUMNS if any(row.get(key) is not None for rows in blocks for row in rows)]
    header = [*(COLUMNS[key] for key in keys), MOST_COMMON]
    return header, [[_cells(row, keys) for row in rows] for rows in blocks]


def _task_figures(report: Report, attack: str) -> tuple[list[str], list[list[list[str]]]]:
    key, title, _ = METRICS[report["task"]]
    noise = {
        (row["defense"], row["model"]): figure(row, key)
        for row in report["control"]
        if row["attack"] == _control(report, attack)
    }

    def cells(row: Row) -> list[str]:
        figures = figure(row, f"clean_{key}"), figure(row, key), noise.get((row["defense"], row["model"]))
        return [row["defense"], row["model"], row["access"], *map(percent, figures)]

    rows = [cells(row) for row in report["results"] if row["attack"] == attack]
    return [f"clean {title}", f"attacked {title}", "by noise"], [rows]


def _cells(row: Row, keys: list[str]) -> list[str]:
    figures = [with_interval(row), *(percent(figure(row, key)) for key in keys[1:])]
    top = f"{percent(row['top_class_share'])} {row['top_class_name']}" if row.get("top_class_name") else ""
    return [
        row["defense"],
        row["model"],
        row.get("access", "") + ", in pool" * row.get("in_pool", False),
        *figures,
        top,
    ]


def warnings(report: Report) -> Iterator[str]:
    """What makes a figure suspect."""
    for attack in report["attacks"]:
        name, eps = attack["name"], attack["eps"][0]
        if attack["failed"]:
            named = _some([f"{image} ({problem})" for image, problem in attack["failed"].items()])
            yield f"{name}: {len(attack['failed'])} counted as failures: {named}"
        if attack["over_budget"]:
            named = _some(list(attack["over_budget"]))
            count = len(attack["over_budget"])
            yield f"{name}: {count} over the budget (up to {attack['linf']}) and clipped to {budgets(attack)}: {named}"
        if lower := [made["eps"] for made in attack["made_by"] if made.get("eps", eps) < eps]:
            yield f"{name} was made at eps {lower[0]}; leave out --eps, or the noise control gets more than it did"
        if attack["l2"] == 0 and eps:
            yield f"{name}: its images are the same as the clean ones"
    if len({tuple(attack["eps"]) for attack in report["attacks"]}) > 1:
        yield "the attacks have different budgets, so a lead does not show that one is better"
    if len(report["attacks"]) > 1 and report["means"] and not report["differences"]:
        yield "the attacks are not compared, because each model is white-box to one of them"
    yield from dict.fromkeys(model["labels_refused"] for model in report["models"] if model["labels_refused"])
    key, title, _ = METRICS.get(report["task"], ("", "", ""))
    weak = (row["model"] for row in report["results"] if key and figure(row, f"clean_{key}") < IMPLAUSIBLE)
    for model in dict.fromkeys(weak):
        yield f"{model}: its clean {title} is under {IMPLAUSIBLE:.0%}, so a drop means little; check the annotations"
    if report["images"]["unreadable"]:
        yield f"unreadable clean images, left out: {_some(report['images']['unreadable'])}"


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more (the JSON lists all)" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
