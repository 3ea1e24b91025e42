"""Reports and standings, as tables on stdout. No text is read as markup."""

import textwrap
from typing import TYPE_CHECKING

from .console import is_leader, printable

if TYPE_CHECKING:
    from feint.benchmarks.scoring.report import Report
    from feint.submission.arena.standings import Standings


def print_report(report: "Report") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from feint.benchmarks.reports import layout

    if not is_leader():
        return
    console = Console(width=1000, highlight=False)  # a narrow terminal must not cut a figure short
    for content in layout.tables(report):
        figures = range(3, len(content.header) - (content.header[-1] == layout.MOST_COMMON))
        columns = [
            Column(title.replace(" ", "\n", i in figures), justify="right" if i in figures else "left")
            for i, title in enumerate(content.header)
        ]
        table = Table(*columns, box=box.HORIZONTALS, padding=(0, 1, 0, 0), show_edge=False)
        for block in content.blocks:
            for row in block:
                table.add_row(*(Text(printable(cell)) for cell in row), end_section=row is block[-1])
        console.print(Text(printable(content.title), "bold"), table, "")
    print(
        textwrap.fill(layout.legend(report), 100), textwrap.fill(layout.CAVEAT, 100, break_on_hyphens=False), sep="\n\n"
    )


def print_standings(standings: "Standings") -> None:
    for track, title in (("attack", "Attacks"), ("targeted_attack", "Targeted attacks"), ("defense", "Defences")):
        ranking, most = standings.ranking(track), standings.images * len(standings.opponents(track))
        if ranking:
            print(f"{title}, of {most} points")
            for place, (name, score) in enumerate(ranking, 1):
                print(f"{place:>4}. {score:>7} {score / most:>7.1%}  {printable(name)}")
