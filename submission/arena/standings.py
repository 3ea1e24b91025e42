"""A contest's scores, and the organisers' six CSV files."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from feint.core.csv_text import write_rows
from feint.submission.sandbox.running import Failure

RANKINGS = {
    "attack": ("attack_ranking.csv", "AttackName"),
    "targeted_attack": ("targeted_attack_ranking.csv", "AttackName"),
    "defense": ("defense_ranking.csv", "DefenseName"),
}


@dataclass(frozen=True)
class Turn:
    """One run of one entry on one batch."""

    entry: str
    batch: int  # from 1; 0 is the clean batch that shows what the labels count from
    attack: str | None = None  # whose images a defence was given
    seconds: float | None = None  # None if it could not be run
    failures: tuple[Failure, ...] = ()

    @property
    def title(self) -> str:
        """The turn's name in messages, and the stem of its file in `logs/ENTRY/`."""
        if not self.batch:
            return "clean"
        return f"batch-{self.batch}" + (f"-{self.attack}" if self.attack else "")

    @property
    def incidents(self) -> list[str]:
        return [f"{self.entry}, {self.title}: {failure.message}" for failure in self.failures]


@dataclass(frozen=True)
class Standings:
    tracks: dict[str, str]  # by submission
    images: int
    made: Counter[str]  # usable images, by attack
    shown: Counter[tuple[str, str]]  # those that a defence was run on, by attack and defence
    right: Counter[tuple[str, str]]  # true labels given
    on_target: Counter[tuple[str, str]]
    turns: list[Turn]  # in the order of play
    left_out: dict[str, Failure]  # by submission

    @property
    def incidents(self) -> list[str]:
        """A line for each crash, hang and unusable output."""
        return [incident for turn in self.turns for incident in turn.incidents]

    def seconds(self, name: str) -> list[float]:
        """An entry's running time on each scored batch. A defence has one for each batch of each attack."""
        return [turn.seconds for turn in self.turns if turn.entry == name and turn.batch and turn.seconds is not None]

    def failures(self, name: str) -> list[Failure]:
        if name in self.left_out:
            return [self.left_out[name]]
        return [failure for turn in self.turns if turn.entry == name for failure in turn.failures]

    def shortfall(self) -> str:
        """What keeps these from being the whole contest's results, or nothing."""
        entries = len(self.tracks) + len(self.left_out)
        kinds = Counter(failure.kind for failure in self.left_out.values())
        counts = {
            f"of {entries} submissions were invalid": kinds["invalid"],
            f"of {entries} submissions could not be run": kinds["not_run"],
            f"of {len(self.turns)} turns could not be run": sum(turn.seconds is None for turn in self.turns),
        }
        return "; ".join(f"{count} {text}" for text, count in counts.items() if count)

    def names(self, *tracks: str) -> list[str]:
        return [name for name, track in self.tracks.items() if track in tracks]

    def opponents(self, track: str) -> list[str]:
        return self.names("attack", "targeted_attack") if track == "defense" else self.names("defense")

    def points(self, name: str, opponent: str) -> int:
        """An image that was never made, or never shown to a defence, earns nobody anything."""
        if self.tracks[name] == "defense":
            return self.right[opponent, name]
        pair = name, opponent
        return self.shown[pair] - self.right[pair] if self.tracks[name] == "attack" else self.on_target[pair]

    def ranking(self, track: str) -> list[tuple[str, int]]:
        """The best first."""
        scores = [
            (name, sum(self.points(name, other) for other in self.opponents(track))) for name in self.names(track)
        ]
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
