"""The class that an attack aims each image at, counted from 0."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from .attack import Attack
from .classes import check_label_base
from .errors import FeintError
from .label_files import LabelTexts, read_targets
from .labels import resolve, target_base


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
    values = values.tolist() if hasattr(values, "tolist") else values
    each: list[Any] = list(values) if isinstance(values, list | tuple) else [values] * count
    if len(each) != count:
        raise FeintError(f"there are {len(each)} targets for {count} images")
    assert attack.classes
    for value in each:
        if isinstance(value, bool) or not isinstance(value, Integral | str):
            raise FeintError(f"a target is a class's index or name, not {value!r}")
    names = {value: value for value in each if isinstance(value, str)}
    named = {name: resolve(LabelTexts(Path("targets"), names), [name], attack.classes, 0).values[0] for name in names}
    return [_reachable(attack, int(named[value] if isinstance(value, str) else value), "targets") for value in each]


def _reachable(attack: Attack, target: int, origin: str) -> int:
    model = attack.classes
    assert model
    if not 0 <= target < model.classes:
        raise FeintError(f"{origin}: {model.name} has the classes 0 to {model.classes - 1}, not {target}")
    if target not in attack.targets:
        known = ", ".join(f"{index} ({model.class_name(index)})" for index in sorted(attack.targets)[:10])
        raise FeintError(
            f"{origin}: {model.name} was not trained for '{model.class_name(target)}'; from 0, it has {known}"
        )
    return target
