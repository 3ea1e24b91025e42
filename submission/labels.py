"""From labels as people write them to a model's own class indices."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .classes import ClassList, plain
from .errors import FeintError, suggest
from .label_files import LabelTexts

Classes = NDArray[np.integer]

NEAR_CHANCE = 0.2  # of the way from chance to perfect


@dataclass(frozen=True)
class Labels:
    values: Classes
    bases: tuple[int, ...] | None  # what numbers may count from; None if the labels were names

    def counted_from(self, base: int | None) -> Classes:
        return self.values - (base or 0) if self.bases else self.values


def resolve(labels: LabelTexts, names: Sequence[str], model: ClassList, base: int | None = None) -> Labels:
    texts = [labels.texts[name] for name in names]
    numbers = [_whole_number(text) for text in texts]
    if all(plain(text) in model.by_alias for text in texts) or None in numbers:
        # Words first, so that the error names the cell that is not a number.
        examples = sorted(zip(texts, names, strict=True), key=lambda pair: _whole_number(pair[0]) is not None)
        classes = {text: _named(text, name, labels, model) for text, name in examples}
        return Labels(np.array([classes[text] for text in texts]), None)
    values = np.array(numbers)
    low, high = values.min(), values.max()
    bases = tuple(b for b in ((0, 1) if base is None else (base,)) if b <= low and high < model.classes + b)
    if not bases:
        counted = "" if base is None else f", counted from {base}"
        culprit = names[int(values.argmin() if low < (base or 0) else values.argmax())]
        raise FeintError(
            f"{labels.origin} runs from {low} to {high}, and {model.name} has {model.classes} classes{counted}; "
            f"see {culprit}"
        )
    return Labels(values, bases)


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
    hits = {base: int((labels.counted_from(base) == predicted).sum()) for base in labels.bases or (None,)}
    best, *others = sorted(hits, key=lambda base: -hits[base])
    chance = 1 / model.classes
    if hits[best] / len(predicted) < chance + NEAR_CHANCE * (1 - chance):
        raise FeintError(
            f"{model.name} gets only {hits[best]} of {len(predicted)} clean images right, so success would mean "
            "nothing; check the labels, the class order and the model's preprocessing"
        )
    if others and hits[best] <= 2 * hits[others[0]]:
        raise FeintError("the labels fit both counted from 0 and from 1; say which with --label-base")
    return best


def target_base(texts: LabelTexts, targets: Labels, label_base: int | None, model: ClassList) -> int | None:
    """No prediction says what targets count from, so their range, their format or the labels must."""
    if targets.bases is None or len(targets.bases) == 1:
        return targets.bases[0] if targets.bases else None
    if texts.competition:
        return label_base if label_base is not None and texts.with_labels else model.competition_base
    if label_base is None:
        raise FeintError(f"{texts.origin} may count from 0 or from 1; say which with --label-base")
    return label_base
