"""A finished scoring as data. Its keys are those of the JSON report."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict, cast

from feint.data.png import Stamp

Access = Literal["white-box", "black-box", "unknown"]
Rate = Literal["fooling_rate", "clean_accuracy", "error_rate", "top5_error_rate", "success_rate", "target_hit_rate"]


class Row(TypedDict, total=False):
    """The figures of an attack on a model behind a defence, or their mean or difference over models.

    Each `Rate` is a fraction, and has its 95% interval under the same key with `_interval` added.
    """

    attack: str
    over: str  # the attack that a difference is taken from
    model: str
    models: list[str]
    defense: str
    access: Access
    in_pool: bool  # the defence's purifier trained on this attack
    n: int
    n_correct: int
    fooling_rate: float
    clean_accuracy: float
    error_rate: float
    top5_error_rate: float
    success_rate: float
    target_hit_rate: float
    top_class: int | None
    top_class_name: str | None
    top_class_share: float
    ignored_class: int
    map: float
    clean_map: float
    jaccard: float
    clean_jaccard: float


def figure(row: Row, key: str) -> Any:
    """By a key that is worked out, such as an interval's. None if the row lacks it."""
    return row.get(key)


def as_row(figures: dict[str, Any]) -> Row:
    return cast(Row, figures)


class Images(TypedDict):
    n: int
    sha256: str
    unreadable: list[str]


class DefenseSummary(TypedDict):
    name: str
    steps: str | None
    trained_against: Sequence[str]


class AttackSummary(TypedDict):
    name: str
    sha256: str
    made_by: list[Stamp]
    eps: list[int]  # the budgets that its images have
    control: str  # the noise control with the same budgets
    linf: int
    l2: float | None
    psnr: float | None
    failed: dict[str, str]
    over_budget: dict[str, int]


class ModelSummary(TypedDict):
    name: str
    classes: NotRequired[int]
    label_base: NotRequired[int | None]
    labels_refused: str | None
    sha256: str
    preprocessing: NotRequired[dict[str, Any]]
    hardware: str


class Report(TypedDict):
    feint_score: int  # the format's version
    task: str
    eps: int
    seed: int
    images: Images
    libraries: dict[str, str]
    defenses: list[DefenseSummary]
    attacks: list[AttackSummary]
    models: list[ModelSummary]
    results: list[Row]
    control: list[Row]
    means: list[Row]
    differences: list[Row]
