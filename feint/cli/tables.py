"""Reports and standings, as tables on stdout. No text is read as markup."""

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .console import is_leader, printable

if TYPE_CHECKING:
    from feint.benchmarks.reports.layout import Table
    from feint.benchmarks.robustness.report import Evaluation
    from feint.benchmarks.scoring.report import Report
    from feint.submission.arena.standings import Standings


def print_tables(tables: Iterable["Table"], *paragraphs: str) -> None:
    from rich import box, table
    from rich.console import Console
    from rich.text import Text

    if not is_leader():
        return
    console = Console(width=1000, highlight=False)  # a narrow terminal must not cut a figure short
    for content in tables:
        columns = [
            table.Column(
                title.replace(" ", "\n", i in content.numbers), justify="right" if i in content.numbers else "left"
            )
            for i, title in enumerate(content.header)
        ]
        shown = table.Table(*columns, box=box.HORIZONTALS, padding=(0, 1, 0, 0), show_edge=False)
        for block in content.blocks:
            for row in block:
                shown.add_row(*(Text(printable(cell)) for cell in row), end_section=row is block[-1])
        console.print(Text(printable(content.title), "bold"), shown)
        print(textwrap.fill(printable(content.footer), 100) + "\n" * bool(content.footer))
    print(*(textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs), sep="\n\n")


def print_report(report: "Report") -> None:
    from feint.benchmarks.reports import layout

    print_tables(layout.tables(report), layout.legend(report), layout.CAVEAT)


def print_evaluation(report: "Evaluation") -> None:
    from feint.benchmarks.reports import robustness

    print_tables(robustness.tables(report), robustness.LEGEND)


def print_standings(standings: "Standings") -> None:
    from feint.benchmarks.reports.arena import rankings

    print_tables(rankings(standings))
