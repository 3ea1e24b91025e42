"""A whole contest: every attack against every defence, batch by batch, scored as at NIPS 2017."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from feint.core.errors import FeintError
from feint.core.files import write_whole
from feint.core.progress import Progress
from feint.data.budget import project
from feint.data.folders import output_name
from feint.data.images import Picture, Pixels
from feint.data.png import encode_png
from feint.submission.outputs import read_image, read_result
from feint.submission.sandbox.running import Failure, Run, Runner

from .admission import Entries
from .images import ArenaImages, code_name
from .standings import Standings, Turn

log = logging.getLogger(__name__)


@dataclass
class Arena:
    entries: Entries
    images: ArenaImages
    out: Path
    turns: list[Turn] = field(default_factory=list)

    def on_track(self, *tracks: str) -> list[Runner]:
        return [runner for runner in self.entries.runners if runner.submission.track in tracks]

    def play(self, progress: Progress) -> Standings:
        attacks, defenses = self.on_track("attack", "targeted_attack"), self.on_track("defense")
        labels, targets = self.images.truth(
            self._classify(defense, next(self.images.batches()), 0) or {} for defense in defenses
        )
        for attack in attacks:  # an earlier contest's images would be scored with this one's
            for path in list((self.out / "adversarial" / attack.submission.name).rglob("*.png")):
                path.unlink()
        made: Counter[str] = Counter()
        shown: Counter[tuple[str, str]] = Counter()
        right: Counter[tuple[str, str]] = Counter()
        on_target: Counter[tuple[str, str]] = Counter()
        done = 0
        for number, clean in enumerate(self.images.batches(), 1):
            for attack in attacks:
                name = attack.submission.name
                adversarial = self._attack(attack, clean, targets, number)
                made[name] += len(adversarial)
                for defense in defenses if adversarial else ():
                    answers = self._classify(defense, adversarial, number, name)
                    if answers is not None:
                        pair = name, defense.submission.name
                        shown[pair] += len(adversarial)
                        right[pair] += sum(label == labels[image] for image, label in answers.items())
                        on_target[pair] += sum(label == targets.get(image) for image, label in answers.items())
                done += len(clean)
                progress(done, len(labels) * len(attacks), "playing")
        tracks = {runner.submission.name: runner.submission.track for runner in self.entries.runners}
        return Standings(tracks, len(labels), made, shown, right, on_target, self.turns, self.entries.left_out)

    def _attack(
        self, attack: Runner, clean: Mapping[str, Pixels], targets: Mapping[str, int], batch: int
    ) -> dict[str, Pixels]:
        """Its images, clipped to the budget. They are also kept under their real names, for `feint score`."""
        images, faults = {}, []
        with attack.run(clean, targets) as run:
            for name in clean if run.seconds is not None else ():
                try:
                    images[name] = project(clean[name], read_image(run.output / name), attack.eps)
                except FeintError as error:
                    faults.append(str(error))
        fault = f"{len(faults)} images earn nothing: {faults[0]}" if faults else None
        self._record(Turn(attack.submission.name, batch), run, fault)
        for name, pixels in images.items():
            path = self.out / "adversarial" / attack.submission.name / output_name(self.images.real_names[name])
            write_whole(path, encode_png(Picture(pixels)))
        return images

    def _classify(
        self, defense: Runner, images: Mapping[str, Pixels], batch: int, attack: str | None = None
    ) -> dict[str, int] | None:
        """Its label for each image that it answered, or None if it could not be run."""
        turn = Turn(defense.submission.name, batch, attack)
        # New names in each turn, so that a name ties an image neither to its original nor to its attack.
        names = {code_name(name + turn.title): name for name in images}
        with defense.run({code: images[names[code]] for code in sorted(names)}, {}) as run:
            if run.seconds is None:
                self._record(turn, run, None)
                return None
            try:
                labels = read_result(run.output, names)
                missing = len(images) - len(labels)
                fault = f"no name,label row for {missing} of {len(images)} images" if missing else None
            except FeintError as error:
                labels, fault = {}, str(error)
        self._record(turn, run, fault)
        return {names[code]: label for code, label in labels.items()}

    def _record(self, turn: Turn, run: Run, output_fault: str | None) -> None:
        """Keep a turn's time, failures and log."""
        failures = (run.failure, Failure("output", output_fault) if output_fault else None)
        self.turns.append(replace(turn, seconds=run.seconds, failures=tuple(filter(None, failures))))
        for incident in self.turns[-1].incidents:
            log.warning("%s", incident)
        write_whole(self.out / "logs" / turn.entry / f"{turn.title}.txt", [run.log.encode()])
