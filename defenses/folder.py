"""A defended classifier or ensemble, from a folder to the competition's result CSV."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from feint.core.csv_text import csv_text
from feint.core.errors import FeintError, Incomplete
from feint.core.files import check_destination_file, write_whole
from feint.core.parallel import threaded_map
from feint.core.progress import Progress, silent
from feint.data.folders import find_clean_images
from feint.data.images import Pixels, read_picture
from feint.data.label_files import read_labels
from feint.data.labels import count_right
from feint.models.classifier import Classifier, check_same_classes, probabilities

from .base import Defense

log = logging.getLogger(__name__)


def defend_folder(
    classifiers: Sequence[Classifier],
    defense: Defense,
    source: Path,
    result: Path,
    *,
    truth: Path | None = None,
    label_base: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, int]:
    """Write `name,label` rows, and return them. The label has the highest mean probability."""
    names = find_clean_images(source)
    check_destination_file(result)
    check_defender(classifiers, defense)
    texts = read_labels(truth, names) if truth else None
    base = classifiers[0].info.competition_base if label_base is None else label_base
    earlier = result.read_bytes() if result.exists() and not overwrite else None
    if earlier is not None and earlier.count(b"\n") > sum(1 + name.count("\n") for name in names):
        raise _differs(result)

    def read(name: str) -> tuple[str, Pixels] | None:
        try:
            return name, read_picture(source / name).pixels
        except FeintError as error:
            log.error("%s", error)
            return None

    labels: dict[str, int] = {}
    for batch in defense.batches(filter(None, threaded_map(read, names)), seed):
        shares = np.mean([probabilities(model, list(batch.values())) for model in classifiers], axis=0)
        if isinstance(defense.ignored, int):
            shares[:, defense.ignored] = -1
        labels |= {name: int(row.argmax()) + base for name, row in zip(batch, shares, strict=True)}
        progress(len(labels), len(names), "classifying")

    content = csv_text(labels.items(), guard="./").encode(errors="surrogateescape")  # "./" names the same file
    if earlier not in (None, content):
        raise _differs(result)
    write_whole(result, [content], durable=True)
    if texts and labels:
        right = count_right(texts, list(labels), np.array([*labels.values()]) - base, classifiers[0].info)
        log.info("Accuracy: %.1f%% (%d of %d images)", 100 * right / len(names), right, len(names))
    if len(labels) < len(names):
        unread = len(names) - len(labels)
        raise Incomplete(f"{unread} of {len(names)} images could not be read; {result} has the rest", labels)
    return labels


def check_defender(classifiers: Sequence[Classifier], defense: Defense) -> None:
    check_same_classes([model.info for model in classifiers])
    if defense.ignored == "most common":
        raise FeintError("defend needs the class that runner-up should ignore, as in runner-up:109")
    defense.check_classes(classifiers[0].info.classes)


def _differs(result: Path) -> FeintError:
    """The format has no room for a stamp, and a file of true labels looks just the same."""
    return FeintError(f"{result} exists and holds something else; use --overwrite to replace it")
