"""The classes that a classifier tells apart, or that a generator can aim at."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from feint.core.errors import FeintError

IMAGENET_CLASSES = 1000  # and so the competition's
BRAIN_CORAL = 109  # of ImageNet's classes, the texture that transfers best


@dataclass(frozen=True)
class ClassList:
    name: str  # of the model
    classes: int
    aliases: Sequence[Sequence[str]] | None  # each class's names, the one to show first

    @property
    def imagenet_sized(self) -> bool:
        return self.classes in (IMAGENET_CLASSES, IMAGENET_CLASSES + 1)

    @property
    def competition_base(self) -> int:
        """What turns its index into the competition's label. TensorFlow's 1,001 classes start with a blank."""
        return 0 if self.classes == IMAGENET_CLASSES + 1 else 1

    @cached_property
    def by_alias(self) -> dict[str, set[int]]:
        """The classes that bear each name, in its `plain` form."""
        classes = defaultdict(set)
        for index, aliases in enumerate(self.aliases or ()):
            for alias in aliases:
                classes[plain(alias)].add(index)
        return dict(classes)

    def class_name(self, index: int) -> str:
        return self.aliases[index][0] if self.aliases else f"class {index}"


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()


def check_label_base(base: int | None) -> None:
    if base not in (None, 0, 1):
        raise FeintError(f"labels count from 0 or 1, not {base}")
