"""A whole contest: every attack against every defence, batch by batch, scored as at NIPS 2017."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..submission.budget import enforce
from ..submission.contest.outputs import read_image, read_result
from ..submission.contest.running import Run, Runner
from ..submission.errors import FeintError
from ..submission.files import write_whole
from ..submission.images import Picture, Pixels
from ..submission.plan import output_name
from ..submission.png import encode_png
from ..submission.progress import Progress
from .arena_images import ArenaImages, code_name
from .standings import Standings

log = logging.getLogger(__name__)


@dataclass
class Arena:
    runners: Sequence[Runner]
    images: ArenaImages
    out: Path
    incidents: list[str] = field(default_factory=list)

    def on_track(self, *tracks: str) -> list[Runner]:
        return [runner for runner in self.runners if runner.submission.track in tracks]

    def play(self, progress: Progress) -> Standings:
        attacks, defenses = self.on_track("attack", "targeted_attack"), self.on_track("defense")
        labels, targets = self.images.truth(
            self._classify(defense, next(self.images.batches()), "clean") for defense in defenses
        )
        for attack in attacks:  # an earlier contest's images would be scored with this one's
            for path in list((self.out / "adversarial" / attack.submission.name).rglob("*.png")):
                path.unlink()
        made: Counter[str] = Counter()
        right: Counter[tuple[str, str]] = Counter()
        on_target: Counter[tuple[str, str]] = Counter()
        done = 0
        for number, clean in enumerate(self.images.batches(), 1):
            for attack in attacks:
                name = attack.submission.name
                adversarial = self._attack(attack, clean, targets, f"batch-{number}")
                made[name] += len(adversarial)
                for defense in defenses if adversarial else ():
                    answers = self._classify(defense, adversarial, f"batch-{number}-{name}").items()
                    pair = name, defense.submission.name
                    right[pair] += sum(label == labels[image] for image, label in answers)
                    on_target[pair] += sum(label == targets.get(image) for image, label in answers)
                done += len(clean)
                progress(done, len(labels) * len(attacks), "playing")
        tracks = {runner.submission.name: runner.submission.track for runner in self.runners}
        return Standings(tracks, len(labels), made, right, on_target, self.incidents)

    def _attack(
        self, attack: Runner, clean: Mapping[str, Pixels], targets: Mapping[str, int], turn: str
    ) -> dict[str, Pixels]:
        """Its images, clipped to the budget. They are also kept under their real names, for `feint score`."""
        images, faults = {}, []
        with attack.run(clean, targets) as run:
            for name in clean if self._survived(attack, run, turn) else ():
                try:
                    images[name] = enforce(clean[name], read_image(run.output / name), attack.eps)
                except FeintError as error:
                    faults.append(str(error))
        if faults:
            self._note(attack, turn, f"{len(faults)} images earn nothing: {faults[0]}")
        for name, pixels in images.items():
            path = self.out / "adversarial" / attack.submission.name / output_name(self.images.real_names[name])
            write_whole(path, encode_png(Picture(pixels)))
        return images

    def _classify(self, defense: Runner, images: Mapping[str, Pixels], turn: str) -> dict[str, int]:
        # New names in each turn, or a defence could recall its answer under a weaker attack.
        names = {code_name(name + turn): name for name in images}
        with defense.run({code: images[names[code]] for code in sorted(names)}, {}) as run:
            try:
                labels = read_result(run.output, names) if self._survived(defense, run, turn) else {}
            except FeintError as error:
                self._note(defense, turn, str(error))
                return {}
        if not run.failure and len(labels) < len(images):
            self._note(defense, turn, f"no name,label row for {len(images) - len(labels)} of {len(images)} images")
        return {names[code]: label for code, label in labels.items()}

    def _survived(self, runner: Runner, run: Run, turn: str) -> bool:
        write_whole(self.out / "logs" / runner.submission.name / f"{turn}.txt", [run.log.encode()])
        if run.failure:
            self._note(runner, turn, run.failure)
        return not run.failure

    def _note(self, runner: Runner, turn: str, what: str) -> None:
        self.incidents.append(f"{runner.submission.name}, {turn}: {what}")
        log.warning("%s", self.incidents[-1])
