"""Reading each image's label, as text, from a CSV file or from class folders."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..submission.errors import FeintError
from ..submission.files import read_text
from ..submission.images import find_images
from ..submission.plan import output_name

# Headers, without case, spaces or underscores. The first that a file has wins.
NAME_COLUMNS = ("imageid", "filename", "imagename", "filepath", "imagepath", "file", "image", "path", "name", "id")
LABEL_COLUMNS = ("truelabel", "label", "labelid", "classid", "classindex", "class", "category", "classname")
TARGET_COLUMNS = ("targetclass", "targetlabel", "target")


@dataclass(frozen=True)
class LabelTexts:
    origin: Path
    texts: dict[str, str]  # by image name
    folders: tuple[str, ...] = ()  # every class folder, sorted, if that is where they come from
    competition: bool = False  # in the organisers' format, which counts from 1


def read_labels(path: Path, names: Sequence[str]) -> LabelTexts:
    """Class folders, `name,label` rows with or without a header, or the organisers' table."""
    return _from_folders(path, names) if path.is_dir() else _from_csv(path, names, LABEL_COLUMNS)


def read_targets(path: Path, names: Sequence[str]) -> LabelTexts:
    return _from_csv(path, names, TARGET_COLUMNS, *LABEL_COLUMNS[1:])


def has_targets(path: Path, names: Sequence[str]) -> bool:
    """Whether a label file is the organisers' table, which holds the targets too."""
    return path.is_file() and any({"truelabel", "targetclass"} <= {*_header(row)} for row in _rows(path, _Index(names)))


class _Index:
    """Finds the image that a cell means, with or without its extension and its leading folders."""

    def __init__(self, names: Sequence[str]) -> None:
        self.whole = {self.parts(name): name for name in names}
        self.endings: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for parts, name in self.whole.items():
            for start in range(1, len(parts)):
                self.endings[parts[start:]].append(name)

    @staticmethod
    def parts(text: str) -> tuple[str, ...]:
        path = output_name(unicodedata.normalize("NFC", text.strip()).replace("\\", "/"))
        return tuple(part for part in path.split("/") if part not in ("", "."))

    def find(self, cell: str) -> list[str]:
        parts = self.parts(cell)
        for start in range(len(parts)):
            if parts[start:] in self.whole:
                return [self.whole[parts[start:]]]
        return self.endings.get(parts, [])


def _header(row: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).casefold() for cell in row]


def _rows(path: Path, index: _Index) -> list[list[str]]:
    """Split by the delimiter under which most rows name an image."""
    text = read_text(path)
    try:
        tables = [list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)) for mark in ",;\t| "]
    except csv.Error as error:
        raise FeintError(f"cannot read {path}: {error}") from error
    return max(tables, key=lambda rows: sum(len(row) > 1 and any(map(index.find, row)) for row in rows))


def _from_csv(path: Path, names: Sequence[str], wanted: Sequence[str], *or_else: str) -> LabelTexts:
    index = _Index(names)
    texts: dict[str, str] = {}
    columns, competition = None, path.name == "target_class.csv"
    for line, row in enumerate(_rows(path, index), 1):
        header = _header(row)
        places = [[header.index(key) for key in keys if key in header] for keys in (NAME_COLUMNS, (*wanted, *or_else))]
        if all(places) and not texts:
            columns, competition = (places[0][0], places[1][0]), competition or "targetclass" in header
            continue
        cells = [cell.strip() for cell in row]
        if columns:
            cells = [cells[column] if column < len(cells) else "" for column in columns]
        elif not (cells := [cell for cell in cells if cell]):
            continue
        found = index.find(cells[0])  # titles, notes and other images' rows name nothing here
        if len(found) > 1:
            raise FeintError(f"{path}, row {line}: {cells[0]} could be {found[0]} or {found[1]}; add its folder")
        if found and len(cells) > 2:
            raise FeintError(f"{path}, row {line}: which column is the label? Add a header such as name,{wanted[1]}")
        if found and len(cells) == 2 and cells[1] and texts.setdefault(found[0], cells[1]) != cells[1]:
            raise FeintError(f"{path}, row {line}: {found[0]} is both {texts[found[0]]} and {cells[1]}")
    return _complete(LabelTexts(path, texts, competition=competition), names)


def _from_folders(path: Path, names: Sequence[str]) -> LabelTexts:
    sorted_images = [name for name in find_images(path) if "/" in name]
    index = _Index(sorted_images)
    found = {name: index.find(name) for name in names}
    texts = {name: places[0].partition("/")[0] for name, places in found.items() if len(places) == 1}
    folders = sorted({name.partition("/")[0] for name in sorted_images})
    return _complete(LabelTexts(path, texts, tuple(folders)), names)


def _complete(labels: LabelTexts, names: Sequence[str]) -> LabelTexts:
    missing = [name for name in names if name not in labels.texts]
    if missing:
        raise FeintError(
            f"{labels.origin} has no class for {len(missing)} of {len(names)} images, such as {missing[0]}"
        )
    return labels
