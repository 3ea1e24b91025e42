"""Reading each image's label, as text, from a CSV file or from class folders."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from feint.core.errors import FeintError

from .image_index import ImageIndex
from .images import find_images
from .label_table import LABEL_COLUMNS, NUMBER, TARGET_COLUMNS, Table, has_columns

TARGETS_FILE = "target_class.csv"  # the organisers' name for it
BOXES = re.compile(rf"(?:\S+(?: (?:{NUMBER.pattern})){{4}}(?: |$))+")  # each is a class and four coordinates
KINDS = (re.compile(r"\d+"), NUMBER, re.compile(r"n\d{8}"))  # index, other number, WordNet id


@dataclass(frozen=True)
class LabelTexts:
    origin: Path
    texts: dict[str, str]  # by image name
    folders: tuple[str, ...] = ()  # every class folder, sorted, if that is where they come from
    competition: bool = False  # in the organisers' format, which counts from 1
    with_labels: bool = False  # from their table of both, so that targets count as its labels do


def read_labels(path: Path, names: Sequence[str]) -> LabelTexts:
    """Class folders, `name,label` rows with or without a header, or the organisers' table."""
    return _from_folders(path, names) if path.is_dir() else _from_csv(path, names, LABEL_COLUMNS)


def read_targets(path: Path, names: Sequence[str]) -> LabelTexts:
    return _from_csv(path, names, TARGET_COLUMNS)


def has_targets(path: Path, names: Sequence[str]) -> bool:
    """Whether a label file is the organisers' table, which holds the targets too."""
    return path.is_file() and has_columns(path, {"truelabel", "targetclass"})


def _from_csv(path: Path, names: Sequence[str], wanted: Sequence[str]) -> LabelTexts:
    index = ImageIndex(names)
    table = Table.read(path, index)
    top, columns = table.top(), table.columns(wanted)
    titles = {title for row in top for title in row}
    if not columns and "truelabel" in titles and max(map(len, top)) == 2:
        raise FeintError(f"{path} holds true labels; head the column of targets 'target'")
    texts: dict[str, str] = {}
    for line, row in table.body():
        cells = (
            [row[i].strip() if i < len(row) else "" for i in columns] if columns else filter(None, map(str.strip, row))
        )
        name, *rest = [*cells] or [""]
        found = index[name]  # notes and other images' rows name nothing here
        if len(found) > 1:
            raise FeintError(f"{path}, row {line}: {name} could be {found[0]} or {found[1]}; add its folder")
        if not (found and any(rest)):
            continue
        classes = _classes(rest, wanted is LABEL_COLUMNS)
        if not classes:
            remedy = f"head it '{wanted[-1]}', or quote a name of several words"
            raise FeintError(f"{path}, row {line}: which column is the {wanted[-1]}? Either {remedy}")
        for text in classes:
            if texts.setdefault(found[0], text) != text:
                raise FeintError(f"{path}, row {line}: {found[0]} is both {texts[found[0]]} and {text}")
    competition = path.name == TARGETS_FILE or {"imageid", "targetclass"} <= titles
    return _complete(LabelTexts(path, texts, (), competition, "truelabel" in titles), names)


def _classes(cells: list[str], labels: bool) -> list[str]:
    """The class in the cells after an image's name, or that of each box. Empty if several cells could hold it."""
    first, *others = cells
    if not others and " " not in first:
        return cells
    words = " ".join(cells).split()
    if BOXES.fullmatch(" ".join(words)):
        return words[::5]
    # A wrong guess at labels shows in the clean predictions. Nothing would show one at targets.
    return [] if any(not labels or _kind(cell) is _kind(first) for cell in others) else [first]


def _kind(cell: str) -> re.Pattern[str] | None:
    return next((kind for kind in KINDS if kind.fullmatch(cell)), None)


def _from_folders(path: Path, names: Sequence[str]) -> LabelTexts:
    sorted_images = [name for name in find_images(path) if "/" in name]
    index = ImageIndex(sorted_images)
    texts = {name: index[name][0].partition("/")[0] for name in names if len(index[name]) == 1}
    folders = sorted({name.partition("/")[0] for name in sorted_images})
    return _complete(LabelTexts(path, texts, tuple(folders)), names)


def _complete(labels: LabelTexts, names: Sequence[str]) -> LabelTexts:
    missing = [name for name in names if name not in labels.texts]
    if missing:
        raise FeintError(
            f"{labels.origin} has no class for {len(missing)} of {len(names)} images, such as {missing[0]}"
        )
    return labels
