"""What the terminal table and the HTML page of an evaluation say."""

from collections.abc import Iterator, Mapping, Sequence

from feint.benchmarks.robustness.report import Curve, Evaluation, Point, Verdict
from feint.models.classifier import ModelInfo

from .gallery import GalleryExample
from .layout import Table, percent

LEGEND = (
    "Robust: the share of all images that are right when clean and survive every attack, in %, with its 95% interval. "
    "The other columns count the images that each attack broke, at this eps or a smaller one. A stronger attack could "
    "only lower these figures."
)
UNLABELLED = "there are no labels, so these figures measure unchanged answers, and not accuracy"


def title(curve: Curve | Point) -> str:
    return curve["model"] + (f" behind {curve['defense']}" if curve["defense"] != "none" else "")


def points(report: Evaluation, curve: Curve) -> list[Point]:
    return [row for row in report["results"] if (row["model"], row["defense"]) == (curve["model"], curve["defense"])]


def weakest(curve: Curve) -> str:
    listed = ", ".join(
        f"{each['name']} ({percent(each['robust_accuracy'])}% of {each['n']})" for each in curve["weakest_classes"]
    )
    return f"Weakest classes, as a mean over the budgets: {listed}"


def tables(report: Evaluation) -> Iterator[Table]:
    for curve in report["curves"]:
        rows = points(report, curve)
        clean = f", {percent(rows[0]['clean_accuracy'])}% right when clean" * report["labelled"]
        cells = [
            [
                str(row["eps"]),
                "{} ({:.0f}-{:.0f})".format(
                    percent(row["robust_accuracy"]), *(100 * x for x in row["robust_accuracy_interval"])
                ),
                *map(str, row["broken_by"].values()),
                "█" * round(20 * row["robust_accuracy"]),
            ]
            for row in rows
        ]
        header = ["eps", "robust" if report["labelled"] else "unchanged", *curve["attacks"], ""]
        yield Table(
            f"{title(curve)}: {rows[0]['n']} images{clean}", header, [cells], range(len(header) - 1), weakest(curve)
        )


def warnings(report: Evaluation) -> Iterator[str]:
    if not report["labelled"]:
        yield UNLABELLED
    yield from (f"{title(curve)}: {note}" for curve in report["curves"] for note in curve["notes"])


def shortfall(report: Evaluation, min_accuracy: float | None) -> str | None:
    """Why the command should fail, though it has a report."""
    worst = min(report["results"], key=lambda row: row["robust_accuracy"])
    if min_accuracy is not None and worst["robust_accuracy"] < min_accuracy:
        found = f"{title(worst)} keeps {percent(worst['robust_accuracy'])}% at eps {worst['eps']}"
        return f"{found}, which is below --min-accuracy {min_accuracy:g}"
    unread = len(report["images"]["unreadable"])
    return f"{unread} of {unread + report['images']['n']} images could not be read" if unread else None


def examples(
    verdicts: Mapping[tuple[str, str], Mapping[str, Verdict]], models: Sequence[ModelInfo]
) -> list[GalleryExample]:
    by_name, found = {model.name: model for model in models}, []
    for (model, defense), each in verdicts.items():
        for name, verdict in ((name, verdict) for name, verdict in each.items() if verdict.pictures):
            classes = (by_name[model].class_name(index or 0) for index in (verdict.label, verdict.answer))
            captions = f"{name}: {next(classes)}", f"{verdict.attack}, eps {verdict.eps}", f"taken for {next(classes)}"
            found.append(
                GalleryExample(f"{model} behind {defense}", list(zip(captions, verdict.pictures, strict=True)), [])
            )
    return found
