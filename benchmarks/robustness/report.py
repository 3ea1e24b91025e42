"""A finished evaluation as data. Its keys are those of the JSON report."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from feint.benchmarks.scoring.rates import wilson
from feint.benchmarks.scoring.report import Images, ModelSummary
from feint.models.classifier import ModelInfo

if TYPE_CHECKING:
    from .cascade import Case

WEAKEST = 5  # classes to name


class Verdict(NamedTuple):
    """What became of one image. An `eps` of 0 means that it was wrong when clean, and None that it never broke."""

    label: int
    eps: int | None
    attack: str | None = None
    answer: int | None = None
    pictures: Sequence[str] = ()  # data URLs of the clean image, the change and the result, for a few images


class Point(TypedDict):
    """One point of an accuracy curve. Rates are fractions of all `n` images."""

    model: str
    defense: str
    eps: int
    n: int
    clean_accuracy: float
    robust_accuracy: float
    robust_accuracy_interval: list[float]
    broken_by: dict[str, int]  # the images that each attack broke, at this eps or a smaller one


class WeakClass(TypedDict):
    name: str
    n: int
    robust_accuracy: float  # a mean over the budgets


class Curve(TypedDict):
    model: str
    defense: str
    attacks: list[str]
    gradient_masked: bool
    notes: list[str]
    weakest_classes: list[WeakClass]


class Evaluation(TypedDict):
    feint_evaluate: int  # the format's version
    labelled: bool  # if not, an answer counts as right while it equals the clean one
    seed: int
    steps: int
    queries: int
    images: Images
    libraries: dict[str, str]
    models: list[ModelSummary]
    curves: list[Curve]
    results: list[Point]


def stands(verdict: "Verdict | Case", eps: int) -> bool:
    return verdict.eps is None or eps < verdict.eps


def point(curve: Curve, verdicts: Sequence[Verdict], eps: int) -> Point:
    count, broken = len(verdicts), Counter(each.attack for each in verdicts if not stands(each, eps))
    robust = sum(stands(each, eps) for each in verdicts) / count
    return {
        "model": curve["model"],
        "defense": curve["defense"],
        "eps": eps,
        "n": count,
        "clean_accuracy": sum(stands(each, 0) for each in verdicts) / count,
        "robust_accuracy": robust,
        "robust_accuracy_interval": wilson(robust, count),
        "broken_by": {attack: broken[attack] for attack in curve["attacks"]},
    }


def weakest_classes(model: ModelInfo, verdicts: Sequence[Verdict], budgets: Sequence[int]) -> list[WeakClass]:
    counts, survived = Counter(each.label for each in verdicts), Counter[int]()
    for each in verdicts:
        survived[each.label] += sum(stands(each, eps) for eps in budgets)
    shares = {label: survived[label] / (count * len(budgets)) for label, count in counts.items()}
    weakest = sorted(shares, key=lambda label: (shares[label], -counts[label], label))[:WEAKEST]
    return [
        {"name": model.class_name(label), "n": counts[label], "robust_accuracy": shares[label]} for label in weakest
    ]
