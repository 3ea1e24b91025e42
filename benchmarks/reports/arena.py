"""What the terminal tables and the HTML page of a contest say."""

from collections.abc import Iterator

from feint.benchmarks.scoring.rates import wilson
from feint.submission.arena.standings import Standings

from .layout import Table, percent

TITLES = {"attack": "Attacks", "targeted_attack": "Targeted attacks", "defense": "Defences"}


def rankings(standings: Standings) -> Iterator[Table]:
    for track, title in TITLES.items():
        most = standings.images * len(standings.opponents(track))
        rows = [
            [
                name,
                str(1 + sum(other > score for _, other in standings.ranking(track))),  # equal points share a place
                str(score),
                percent(score / most),
                f"{max(standings.seconds(name), default=0):.1f}",
                str(len(standings.failures(name))),
            ]
            for name, score in standings.ranking(track)
        ]
        if rows:
            yield Table(
                f"{title}, of {most} points",
                ["entry", "place", "points", "%", "slowest batch, s", "failures"],
                [rows],
                range(1, 6),
            )


def cell(standings: Standings, attack: str, defense: str) -> tuple[float, str]:
    share = standings.points(attack, defense) / standings.images
    return share, "{} ({:.0f}-{:.0f})".format(percent(share), *(100 * end for end in wilson(share, standings.images)))


def failures(standings: Standings) -> list[str]:
    return [
        f"{name} was left out: {failure.message}" for name, failure in standings.left_out.items()
    ] + standings.incidents
