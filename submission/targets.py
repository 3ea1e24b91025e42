"""The class that an attack aims each image at, counted from 0."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

from .attack import Attack
from .classes import check_label_base
from .errors import FeintError
from .label_files import LabelTexts, read_targets
from .labels import resolve, target_base


def targets_from_file(attack: Attack, path: Path, names: Sequence[str], base: int | None) -> dict[str, int]:
    """By image name. All are checked before any image is attacked."""
    check_label_base(base)
    return _reachable(attack, read_targets(path, names), names, base)


def targets_from_values(attack: Attack, values: object, count: int) -> list[int]:
    """One class for all images or one for each, as an index from 0 or a name."""
    values = values.tolist() if hasattr(values, "tolist") else values
    each = list(values) if isinstance(values, list | tuple) else [values] * count
    if len(each) != count:
        raise FeintError(f"there are {len(each)} targets for {count} images")
    for value in each:
        if not isinstance(value, Integral | str):
            raise FeintError(f"a target is a class's index or name, not {value!r}")
    texts = {f"image {index}": str(value) for index, value in enumerate(each)}
    return list(_reachable(attack, LabelTexts(Path("targets"), texts), list(texts), 0).values()) if each else []


def _reachable(attack: Attack, texts: LabelTexts, names: Sequence[str], base: int | None) -> dict[str, int]:
    assert attack.classes
    found = resolve(texts, names, attack.classes, base)
    indices = found.counted_from(target_base(texts, found, None, attack.classes))
    targets = dict(zip(names, indices.tolist(), strict=True))
    for name, target in targets.items():
        if target not in attack.targets:
            wanted = f"{texts.texts[name]} ({attack.classes.class_name(target)})"
            raise FeintError(
                f"{texts.origin}: {name} has the target {wanted}, for which {attack.classes.name} was not trained"
            )
    return targets
