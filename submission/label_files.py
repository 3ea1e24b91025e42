"""Reading each image's label, as text, from a CSV file or from class folders."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from .errors import FeintError
from .files import read_text
from .images import find_images
from .plan import output_name

TARGETS_FILE = "target_class.csv"  # the organisers' name for it
# Headers, without case, spaces or underscores. The first that a file has wins.
LABEL_COLUMNS = ("truelabel", "label", "labelid", "classid", "classindex", "category", "classname", "class")
TARGET_COLUMNS = ("targetclass", "targetlabel", "targetedlabel", "targetid", "target")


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
    best = max(tables, key=lambda rows: sum(len(row) > 1 and any(map(index.find, row)) for row in rows))
    return _rejoined(best) if best is tables[-1] else best


def _rejoined(rows: list[list[str]]) -> list[list[str]]:
    """Where spaces split the cells, a name of several words runs past the end of the header."""
    last = next(
        (len(row) - 1 for row in rows if {*_header(row[-1:])} & {*LABEL_COLUMNS, *TARGET_COLUMNS} and row[1:]), None
    )
    return rows if last is None else [[*row[:last], " ".join(row[last:])] for row in rows]


def _columns(
    top: list[list[str]], rows: list[list[str]], index: _Index, wanted: Sequence[str]
) -> tuple[int, int] | None:
    """Where the names and the classes are, if a header says so."""
    header = next((_header(row) for row in reversed(top) if len(row) > 1 and {*_header(row)} & {*wanted}), None)
    if header is None:
        return None
    classes = next(header.index(key) for key in wanted if key in header)

    def fit(column: int) -> tuple[int, int, bool]:
        """Row numbers can look like the stems of numbered images, so extensions and titles count too."""
        cells = [row[column].strip() for row in rows if column < len(row)]
        named = {found[0]: cell for cell in cells if len(found := index.find(cell)) == 1}
        titled = any(word in header[column] for word in ("name", "file", "im", "path"))
        return len(named), sum("." in cell for cell in named.values()), titled

    return max((column for column in range(len(header)) if column != classes), key=fit), classes


def _from_csv(path: Path, names: Sequence[str], wanted: Sequence[str]) -> LabelTexts:
    index = _Index(names)
    rows = _rows(path, index)
    top = list(takewhile(lambda row: not any(map(index.find, row)), rows))  # titles and the header
    columns, titles = _columns(top, rows, index, wanted), {title for row in top for title in _header(row)}
    if not columns and "truelabel" in titles and max(map(len, top)) == 2:
        raise FeintError(f"{path} holds true labels; head the column of targets 'target'")
    texts: dict[str, str] = {}
    for line, row in enumerate(rows, 1):
        cells = [cell.strip() for cell in row]
        cells = [cells[i] if i < len(cells) else "" for i in columns] if columns else [*filter(None, cells)]
        found = index.find(cells[0]) if cells else []  # notes and other images' rows name nothing here
        if len(found) > 1:
            raise FeintError(f"{path}, row {line}: {cells[0]} could be {found[0]} or {found[1]}; add its folder")
        if found and len(cells) > 2:
            remedy = f"head it '{wanted[-1]}', or quote a name of several words"
            raise FeintError(f"{path}, row {line}: which column is the {wanted[-1]}? Either {remedy}")
        if found and len(cells) == 2 and cells[1] and texts.setdefault(found[0], cells[1]) != cells[1]:
            raise FeintError(f"{path}, row {line}: {found[0]} is both {texts[found[0]]} and {cells[1]}")
    competition = path.name == TARGETS_FILE or {"imageid", "targetclass"} <= titles
    return _complete(LabelTexts(path, texts, (), competition, "truelabel" in titles), names)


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
