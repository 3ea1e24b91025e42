"""The figures of one cell: an attack, a model and a defence."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from feint.data.truth import Truth
from feint.defenses.base import Defense
from feint.models.classifier import ModelInfo

from .report import Rate, Row, as_row, figure

Outcomes = dict[str, NDArray[np.bool_]]  # for each image, under the name of its rate

Ranking = NDArray[np.int32]  # images × the best classes, in order

ABSENT = -1  # in the ranking of an image that is missing
Z_95 = 1.959964


def wilson(share: float, n: int) -> list[float]:
    """The 95% score interval."""
    centre = share + Z_95**2 / (2 * n)
    reach = Z_95 * math.sqrt(share * (1 - share) / n + (Z_95 / (2 * n)) ** 2)
    return [round(min(1.0, max(0.0, end / (1 + Z_95**2 / n))), 6) for end in (centre - reach, centre + reach)]


def _with_interval(name: str, value: float | None, interval: list[float] | None) -> Row:
    return as_row({name: value, f"{name}_interval": interval})


def _rate(name: str, hits: NDArray[np.bool_]) -> Row:
    share = float(hits.mean()) if len(hits) else None
    return _with_interval(name, share, None if share is None else wilson(share, len(hits)))


def _most_common(answers: NDArray[np.int32]) -> tuple[int | None, int]:
    counts = np.bincount(answers[answers != ABSENT])
    return (int(counts.argmax()), int(counts.max())) if len(counts) else (None, 0)


def _without(ranking: Ranking, ignored: int | None) -> Ranking:
    order = np.argsort(ranking == ignored, axis=1, kind="stable")
    return np.take_along_axis(ranking, order, 1)[:, :5]


def cell(
    clean: Ranking, adversarial: Ranking, defense: Defense, model: ModelInfo, truth: Truth
) -> tuple[Row, Outcomes]:
    """Both rankings are from behind the defence. An absent image is a failure of the attack."""
    ignored = _most_common(adversarial[:, 0])[0] if defense.ignored == "most common" else defense.ignored
    clean, adversarial = _without(clean, ignored), _without(adversarial, ignored)
    before, after = clean[:, 0], adversarial[:, 0]
    present = after != ABSENT
    outcomes = {"fooling_rate": present & (after != before)}
    row: Row = {"n": len(after), **_rate("fooling_rate", outcomes["fooling_rate"])}
    if truth.labels is not None:
        # An image that was wrong when clean stays an error, even if the attack happens to mend it.
        right = before == truth.labels
        wrong = ~right | (present & (after != truth.labels))
        row |= _rate("clean_accuracy", right) | _rate("error_rate", wrong)
        if model.classes > 5:
            missed_before, missed = ((ranking != truth.labels[:, None]).all(1) for ranking in (clean, adversarial))
            row |= _rate("top5_error_rate", missed_before | (present & missed))
        row |= {"n_correct": int(right.sum()), **_rate("success_rate", wrong[right])}
    if truth.targets is not None:
        outcomes["target_hit_rate"] = after == truth.targets
        row |= _rate("target_hit_rate", outcomes["target_hit_rate"])
    top, count = _most_common(after)
    row |= {"top_class": top, "top_class_name": None if top is None else model.class_name(top)}
    row["top_class_share"] = count / len(after)
    if ignored is not None:
        row["ignored_class"] = ignored
    return row, outcomes


def difference(ours: Sequence[Outcomes], theirs: Sequence[Outcomes]) -> Row:
    """Of two attacks' means over the same models, with a 95% interval that pairs them image by image."""
    row: Row = {}
    for key in (key for key in ours[0] if all(key in each for each in ours)):
        gaps = np.mean([each[key] for each in ours], 0) - np.mean([each[key] for each in theirs], 0)
        # As Agresti and Min do, add half an image at each extreme and one tie, or agreement would give no width.
        count = len(gaps) + 2
        centre = gaps.sum() / count
        reach = Z_95 * math.sqrt(((np.square(gaps).sum() + 1) / count - centre**2) / count)
        interval = np.clip([centre - reach, centre + reach], -1, 1).round(6).tolist()
        row |= _with_interval(key, float(gaps.mean()), interval)
    return row


def mean_row(rows: Sequence[Row]) -> Row:
    """The mean over models. They share their images, so the interval counts each image once, which errs wide."""
    row: Row = {"models": [row["model"] for row in rows], "n": rows[0]["n"]}
    for key in get_args(Rate):
        if None not in (shares := [figure(other, key) for other in rows]):
            n = min(other["n_correct"] if key == "success_rate" else other["n"] for other in rows)
            row |= _with_interval(key, share := sum(shares) / len(rows), wilson(share, n))
    return row


def black_box_mean(rows: Sequence[Row]) -> Row | None:
    unseen = [row for row in rows if row["access"] != "white-box"]
    return mean_row(unseen) if unseen else None
