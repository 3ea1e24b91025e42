"""The true and target classes of the scored images, where they are known."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from feint.core.errors import FeintError

from .classes import ClassList, check_label_base
from .label_files import LabelTexts, has_targets, read_labels, read_targets
from .labels import Classes, resolve, settle_classes, target_base
from .sources import ImageSource

log = logging.getLogger(__name__)

Given = Path | LabelTexts | None


@dataclass(frozen=True)
class Truth:
    labels: Classes | None = None
    targets: Classes | None = None
    base: int | None = None
    refusal: str | None = None  # why there are none after all


class TruthFiles:
    """Read and checked before any image is classified, and settled afterwards."""

    def __init__(
        self, labels: Given, targets: Given, base: int | None, names: Sequence[str], with_targets: bool = True
    ) -> None:
        check_label_base(base)
        if with_targets and isinstance(labels, Path) and not targets and has_targets(labels, names):
            targets = labels
        self.base, self.names, self.files = base, names, [each for each in (labels, targets) if isinstance(each, Path)]
        self.labels = read_labels(labels, names) if isinstance(labels, Path) else labels
        self.targets = read_targets(targets, names) if isinstance(targets, Path) else targets
        if self.labels and self.targets and self.labels.texts == self.targets.texts:
            raise FeintError(f"the targets in {self.targets.origin} are the true labels; head their column 'target'")

    @classmethod
    def of(
        cls,
        source: ImageSource,
        labels: Any,
        targets: Any,
        base: int | None,
        names: Sequence[str],
        with_targets: bool = True,
    ) -> "TruthFiles":
        """From what a caller passed. In memory, classes count from 0 unless `base` says otherwise."""
        base = base if source.folder else base or 0
        return cls(source.classes(labels, "label"), source.classes(targets, "target"), base, names, with_targets)

    def check(self, models: Sequence[ClassList], clean: Path | None) -> None:
        """Also take `clean`'s sub-folders as labels, if none were given and each bears a class's name."""
        for model in models:
            if self.labels:
                resolve(self.labels, self.names, model, self.base)
            if self.targets:
                targets = resolve(self.targets, self.names, model, self.base)
                if not self.labels:
                    target_base(self.targets, targets, None, model)
        if clean and not self.labels and all("/" in name for name in self.names):
            try:
                folders = read_labels(clean, self.names)
                if all(model.aliases and resolve(folders, self.names, model).named for model in models):
                    self.labels = folders
            except FeintError as error:
                log.info("The sub-folders are not taken as labels: %s", error)

    def settle(self, names: Sequence[str], model: ClassList, predicted: Classes) -> Truth:
        """`predicted` holds the model's undefended answers on the clean images."""
        true = wanted = base = None
        try:
            if self.labels:
                labels = resolve(self.labels, names, model, self.base)
                true, base = settle_classes(labels, predicted, model, self.base)
            if self.targets:
                targets = resolve(self.targets, names, model, self.base)
                wanted = targets.counted_from(target_base(self.targets, targets, base, model))
        except FeintError as error:
            return Truth(true, None, base, str(error))
        return Truth(true, wanted, base)
