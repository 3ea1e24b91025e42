"""Writing CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import TypeGuard

from .files import write_text


def csv_text(rows: Iterable[Iterable[object]], guard: str = "'") -> str:
    """Rows that end in LF. `guard` goes before any text that a spreadsheet would run as a formula."""
    return "".join(_line(guard + cell if _is_formula(cell) else cell for cell in row) for row in rows)


def _is_formula(cell: object) -> TypeGuard[str]:
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))


def _line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\r\n").writerow(cells)  # it quotes only the line breaks of its terminator
    return line.getvalue().removesuffix("\r\n") + "\n"


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    write_text(path, csv_text(rows))
