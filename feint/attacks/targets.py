"""The class that an attack aims each image at, or moves it away from, counted from 0."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from feint.core.errors import FeintError
from feint.data.classes import check_label_base
from feint.data.folders import Plan
from feint.data.images import read_picture
from feint.data.label_files import read_labels, read_targets
from feint.data.labels import UNKNOWN, class_indices, resolve, settle_classes, target_base

from .base import Attack

SAMPLED = 256  # images, at most


def targets_from_file(attack: Attack, path: Path, names: Sequence[str], base: int | None) -> dict[str, int]:
    """By image name. All are checked before any image is attacked."""
    check_label_base(base)
    texts, model = read_targets(path, names), attack.classes
    assert model
    if base is None and texts.competition:
        base = model.competition_base  # so that a 0 among them is an error
    found = resolve(texts, names, model, base)
    targets = found.counted_from(target_base(texts, found, None, model)).tolist()
    return {
        name: _reachable(attack, target, f"{path}, for {name}") for name, target in zip(names, targets, strict=True)
    }


def targets_from_values(attack: Attack, values: object, count: int) -> list[int]:
    """One class for all images or one for each, as an index from 0 or a name."""
    return [_reachable(attack, target, "targets") for target in labels_from_values(attack, values, count, "target")]


def labels_from_file(attack: Attack, path: Path, plan: Plan, base: int | None) -> dict[str, int]:
    """By image name. The attack's own answers on some clean images settle what the numbers mean, as in scoring."""
    check_label_base(base)
    assert attack.classes
    labels = resolve(read_labels(path, plan.inputs), plan.inputs, attack.classes, base)
    predicted = np.full(len(plan.inputs), UNKNOWN)
    for index in range(0, len(plan.inputs), 1 + len(plan.inputs) // SAMPLED):
        with suppress(FeintError):  # it is named when its turn comes
            predicted[index] = attack.predict([read_picture(plan.source / plan.inputs[index]).pixels])[0]
    classes, _ = settle_classes(labels, predicted, attack.classes, base)
    return dict(zip(plan.inputs, classes.tolist(), strict=True))


def labels_from_values(attack: Attack, values: object, count: int, kind: str = "label") -> list[int]:
    """One class for all images or one for each, as an index from 0 or a name."""
    assert attack.classes
    return class_indices(values, count, attack.classes, kind)


def _reachable(attack: Attack, target: int, origin: str) -> int:
    model = attack.classes
    assert model
    if target not in attack.targets:
        known = ", ".join(f"{index} ({model.class_name(index)})" for index in sorted(attack.targets)[:10])
        raise FeintError(
            f"{origin}: {model.name} was not trained for '{model.class_name(target)}'; from 0, it has {known}"
        )
    return target
