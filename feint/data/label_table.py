"""Finding the delimiter, the header and the columns of a label or target file."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from feint.core.errors import FeintError
from feint.core.files import read_text

from .image_index import ImageIndex

Row = list[str]

# Headers, without case, spaces or underscores. The first that a file has wins.
LABEL_COLUMNS = ("truelabel", "label", "labelid", "classid", "classindex", "category", "classname", "class")
TARGET_COLUMNS = ("targetclass", "targetlabel", "targetedlabel", "targetid", "target")
CLASS_COLUMNS = {*LABEL_COLUMNS, *TARGET_COLUMNS}
DELIMITERS = ",;\t| "
TOP_ROWS = 100  # in which a header is looked for
NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    start: int  # the first row about one of the images
    index: ImageIndex

    @classmethod
    def read(cls, path: Path, index: ImageIndex) -> "Table":
        """Split by the delimiter under which most images are named."""
        best: list[Row] = []
        most = -1
        for mark, rows in _splits(path):
            cells = {cell for row in rows if len(row) > 1 for cell in row}
            named = len({name for cell in cells for name in index[cell][:1]})
            if named > most:
                best, most = _rejoined(rows) if mark == " " else rows, named
            if most == len(index.whole):
                break
        return cls(best, _start(best, index), index)

    def top(self) -> list[Row]:
        """The titles and the header, as `titles` spells them."""
        return [titles(row) for row in self.rows[: min(self.start, TOP_ROWS)]]

    def columns(self, wanted: Sequence[str]) -> tuple[int, int] | None:
        """Where the names and the classes are, if a header says so."""
        header = next((row for row in reversed(self.top()) if len(row) > 1 and {*row} & {*wanted}), None)
        if header is None:
            return None
        classes = next(header.index(key) for key in wanted if key in header)

        def fit(column: int) -> tuple[int, int, bool]:
            """Row numbers can look like the stems of numbered images, so extensions and titles count too."""
            cells = {row[column] for row in self.rows[self.start :] if column < len(row)}
            named = {found[0]: cell for cell in cells if len(found := self.index[cell]) == 1}
            titled = any(word in header[column] for word in ("name", "file", "im", "path"))
            return len(named), sum("." in cell for cell in named.values()), titled

        others = [column for column in range(len(header)) if column != classes]
        return max(others, key=fit) if others[1:] else others[0], classes

    def body(self) -> Iterator[tuple[int, Row]]:
        """The rows after the header, with their numbers. Files that were joined repeat the header."""
        top = {tuple(row) for row in self.rows[: min(self.start, TOP_ROWS)]}
        return (
            (line, row) for line, row in enumerate(self.rows[self.start :], self.start + 1) if tuple(row) not in top
        )


def has_columns(path: Path, columns: set[str]) -> bool:
    return any(columns <= {*titles(row)} for _, rows in _splits(path, TOP_ROWS) for row in rows)


def titles(row: Row) -> Row:
    return [re.sub(r"[\W_]", "", cell).casefold() for cell in row]


def _splits(path: Path, limit: int | None = None) -> Iterator[tuple[str, list[Row]]]:
    """Each delimiter that the file holds, and the rows that it gives."""
    text = read_text(path)
    try:
        for mark in filter(text.__contains__, DELIMITERS):
            yield mark, list(islice(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True), limit))
    except csv.Error as error:
        raise FeintError(f"cannot read {path}: {error}") from error


def _rejoined(rows: list[Row]) -> list[Row]:
    """Where spaces split the cells, a name of several words runs past the end of the header."""
    last = next((len(row) - 1 for row in rows[:TOP_ROWS] if row[1:] and titles(row)[-1] in CLASS_COLUMNS), None)
    return rows if last is None else [[*row[:last], " ".join(row[last:])] for row in rows]


def _start(rows: list[Row], index: ImageIndex) -> int:
    for line, row in enumerate(rows):
        names = [cell for cell in row if index[cell]]
        if names and not (line < TOP_ROWS and _is_header(row, names[0], rows[line + 1 :], index)):
            return line
    return len(rows)


def _is_header(row: Row, word: str, later: list[Row], index: ImageIndex) -> bool:
    """Whether `word` names an image only by chance, as in the header `image,target` beside `image.jpg`.

    That image then has a row further down, and the two do not look like rows of one kind.
    """
    if "." in word or _has_number(row):
        return False
    if sum(map(bool, row)) == 1:  # a title
        return True
    images = index[word]
    own = next((other for other in later if other != row and any(index[cell] == images for cell in other)), None)
    return own is not None and (bool({*titles(row)} & CLASS_COLUMNS) or word not in own or _has_number(own))


def _has_number(row: Row) -> bool:
    return any(NUMBER.fullmatch(cell.strip()) for cell in row)
