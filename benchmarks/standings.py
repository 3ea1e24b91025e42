"""A contest's scores, and the organisers' six CSV files."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .report_files import write_rows

RANKINGS = {
    "attack": ("attack_ranking.csv", "AttackName"),
    "targeted_attack": ("targeted_attack_ranking.csv", "AttackName"),
    "defense": ("defense_ranking.csv", "DefenseName"),
}


@dataclass(frozen=True)
class Standings:
    tracks: dict[str, str]  # by submission
    images: int
    made: Counter[str]  # usable images, by attack
    right: Counter[tuple[str, str]]  # true labels given, by attack and defence
    on_target: Counter[tuple[str, str]]
    incidents: list[str]  # crashes, hangs and unusable outputs

    def names(self, *tracks: str) -> list[str]:
        return [name for name, track in self.tracks.items() if track in tracks]

    def opponents(self, track: str) -> list[str]:
        return self.names("attack", "targeted_attack") if track == "defense" else self.names("defense")

    def ranking(self, track: str) -> list[tuple[str, int]]:
        """The best first. An image that was never made earns nobody anything."""

        def points(name: str, opponent: str) -> int:
            if track == "defense":
                return self.right[opponent, name]
            return self.made[name] - self.right[name, opponent] if track == "attack" else self.on_target[name, opponent]

        scores = [(name, sum(points(name, other) for other in self.opponents(track))) for name in self.names(track)]
        return sorted(scores, key=lambda entry: (-entry[1], entry[0]))

    def write(self, out: Path) -> None:
        defenses = self.names("defense")
        for file, track, counts in (
            ("accuracy_on_attacks.csv", "attack", self.right),
            ("accuracy_on_targeted_attacks.csv", "targeted_attack", self.right),
            ("hit_target_class.csv", "targeted_attack", self.on_target),
        ):
            rows = [[attack, *(counts[attack, defense] for defense in defenses)] for attack in self.names(track)]
            write_rows(out / file, [["", *defenses], *rows])
        for track, (file, title) in RANKINGS.items():
            write_rows(out / file, [(title, "Score"), *self.ranking(track)])
