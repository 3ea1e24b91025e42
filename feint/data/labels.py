"""From labels as people write them to a model's own class indices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feint.core.errors import FeintError, suggest

from .classes import ClassList, plain
from .label_files import LabelTexts

Classes = NDArray[np.integer]

UNKNOWN = -1  # in place of a prediction that was not made
NEAR_CHANCE = 0.2  # of the way from chance to perfect


@dataclass(frozen=True)
class Labels:
    values: Classes
    bases: tuple[int, ...] | None  # what numbers may count from; None if the labels were names
    orders: tuple[Classes, ...] = ()  # the classes under each other order that numbered folders may have

    @property
    def named(self) -> bool:
        return not (self.bases or self.orders)

    def counted_from(self, base: int | None) -> Classes:
        return self.values - (base or 0) if self.bases else self.values


def resolve(labels: LabelTexts, names: Sequence[str], model: ClassList, base: int | None = None) -> Labels:
    texts = [labels.texts[name] for name in names]
    numbers = {text: _whole_number(text) for text in dict.fromkeys(texts)}
    if all(plain(text) in model.by_alias for text in numbers) or None in numbers.values():
        examples = dict(zip(reversed(texts), reversed(names), strict=True))
        # Words first, so that the error names the cell that is not a number.
        ordered = sorted(numbers, key=lambda text: numbers[text] is not None)
        classes = {text: _named(text, examples[text], labels, model) for text in ordered}
        return Labels(np.array([classes[text] for text in texts]), None)
    values = np.array([numbers[text] for text in texts])
    low, high = values.min(), values.max()
    bases = tuple(b for b in ((0, 1) if base is None else (base,)) if b <= low and high < model.classes + b)
    orders = _folder_orders(labels.folders, texts, values, model.classes)
    if not bases and len(labels.folders) == model.classes:
        return Labels(orders[0], None, orders)
    if not bases:
        counted = "" if base is None else f", counted from {base}"
        culprit = names[int(values.argmin() if low < (base or 0) else values.argmax())]
        raise FeintError(
            f"{labels.origin} runs from {low} to {high}, and {model.name} has {model.classes} classes{counted}; "
            f"see {culprit}"
        )
    return Labels(values, bases, orders)


def class_indices(values: object, count: int, model: ClassList, kind: str) -> list[int]:
    """From Python: one class for all `count` images or one for each, as an index from 0 or a name."""
    each = listed_classes(values, count, kind)
    if wrong := [value for value in each if isinstance(value, int) and not 0 <= value < model.classes]:
        raise FeintError(f"{kind}s: {model.name} has the classes 0 to {model.classes - 1}, not {wrong[0]}")
    names = {value: value for value in each if isinstance(value, str)}
    named = {name: resolve(LabelTexts(Path(f"{kind}s"), names), [name], model, 0).values[0] for name in names}
    return [int(named[value] if isinstance(value, str) else value) for value in each]


def _folder_orders(folders: Sequence[str], texts: Sequence[str], values: Classes, classes: int) -> tuple[Classes, ...]:
    """The classes if a loader numbered the folders by their place. torchvision's ImageFolder puts 10 before 2."""
    if len(folders) == classes:
        listings = [folders, sorted(folders, key=lambda folder: (len(folder), folder))]
        places = [{folder: place for place, folder in enumerate(listing)} for listing in listings]
        return tuple(np.array([place[text] for text in texts]) for place in places)
    # The model was trained on more folders than these.
    bases = [base for base in (0, 1) if folders and base <= values.min() and values.max() < classes + base]
    return tuple(np.arange(base, classes + base).astype(str).argsort().argsort()[values - base] for base in bases)


def _whole_number(text: str) -> int | None:
    """Also as spreadsheets and numpy write it: 7,0 or 7.0e+00."""
    try:
        value = float(re.sub(r",0{1,2}$", "", text))
    except ValueError:
        return None
    return int(value) if value.is_integer() and abs(value) < 2**31 else None


def _named(text: str, image: str, labels: LabelTexts, model: ClassList) -> int:
    if model.aliases is None:
        if len(labels.folders) == model.classes:
            return labels.folders.index(text)  # as torchvision's ImageFolder numbers them
        raise FeintError(
            f"{labels.origin}: '{text}', for {image}, is not a number, and {model.name} declares no class names"
        )
    matches = model.by_alias.get(plain(text), set())
    matches = {index for index in matches if plain(model.class_name(index)) == plain(text)} or matches
    if len(matches) != 1:
        raise FeintError(f"{labels.origin}: '{text}', for {image}, {_why_not(text, matches, model)}")
    return min(matches)


def _why_not(text: str, matches: set[int], model: ClassList) -> str:
    if matches and model.aliases:
        choices = " or ".join(f"{model.aliases[index][-1]} (index {index})" for index in sorted(matches))
        return f"names several classes of {model.name}: {choices}"
    if _whole_number(text) is not None:
        return "is a number among names; use one or the other"
    hint = suggest(plain(text), model.by_alias)
    return f"is not a class of {model.name}" + (f"; {hint}" if hint.endswith("?") else "")


def settle_base(labels: Labels, predicted: Classes, model: ClassList) -> int | None:
    """What the labels count from, going by the clean predictions. Labels that do not fit are refused."""
    return settle_classes(Labels(labels.values, labels.bases), predicted, model)[1]


def settle_classes(
    labels: Labels, predicted: Classes, model: ClassList, base: int | None = None
) -> tuple[Classes, int | None]:
    """The model's class indices under the reading that fits the clean predictions, and what that counts from.

    The user's `base` decides only where the predictions do not.
    """
    readings = [(labels.counted_from(each), each) for each in labels.bases or (None,)]
    readings += [(order, None) for order in labels.orders]
    right = [classes == predicted for classes, _ in readings]
    best = max(range(len(right)), key=lambda reading: right[reading].sum())
    hits, count, chance = right[best].sum(), (predicted != UNKNOWN).sum(), 1 / model.classes
    if hits / max(1, count) < chance + NEAR_CHANCE * (1 - chance):
        raise FeintError(
            f"{model.name} gets only {hits} of {count} clean images right, so success would mean "
            "nothing; check the labels, the class order and the model's preprocessing"
        )
    # Two orders may share most images, so only those on which they differ count.
    rivals = [
        reading
        for reading, other in enumerate(right)
        if (lost := (other & ~right[best]).sum()) and (right[best] & ~other).sum() <= 2 * lost
    ]
    if not rivals:
        return readings[best]
    if base is not None and 0 in (best, *rivals) and labels.bases:
        return readings[0]
    if {readings[reading][1] for reading in (best, *rivals)} >= {0, 1}:
        raise FeintError("the labels fit both counted from 0 and from 1; say which with --label-base")
    raise FeintError(
        "the numbered folders fit both in numeric and in text order; give the labels in a CSV file, "
        "or declare the model's class names"
    )


def target_base(texts: LabelTexts, targets: Labels, label_base: int | None, model: ClassList) -> int | None:
    """No prediction says what targets count from, so their range, their format or the labels must."""
    if targets.bases is None or len(targets.bases) == 1:
        return targets.bases[0] if targets.bases else None
    if texts.competition:
        return label_base if label_base is not None and texts.with_labels else model.competition_base
    if label_base is None:
        raise FeintError(f"{texts.origin} may count from 0 or from 1; say which with --label-base")
    return label_base


def listed_classes(values: Any, count: int, kind: str) -> list[int | str]:
    """From Python: one class for all `count` images or one for each, as an index or a name."""
    values = values.tolist() if hasattr(values, "tolist") else values
    each = (
        [v.tolist() if hasattr(v, "tolist") else v for v in values]
        if isinstance(values, list | tuple | range)
        else [values] * count
    )
    if len(each) != count:
        raise FeintError(f"there are {len(each)} {kind}s for {count} images")
    if wrong := [value for value in each if type(value) not in (int, str)]:
        raise FeintError(f"a {kind} is a class's index or name, not {wrong[0]!r}")
    return each


def count_right(texts: LabelTexts, names: Sequence[str], predicted: Classes, model: ClassList) -> int:
    """For answers on images that may be attacked, where a low accuracy is no sign of wrong labels."""
    labels = resolve(texts, names, model)
    try:
        classes, _ = settle_classes(labels, predicted, model)
    except FeintError:
        if labels.orders or (len(labels.bases or ()) > 1 and not texts.competition):
            raise FeintError(
                f"too few answers are right to tell what the numbers in {texts.origin} mean; use class names"
            ) from None
        classes = labels.counted_from(target_base(texts, labels, None, model))
    return int((classes == predicted).sum())
