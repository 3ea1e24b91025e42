"""Scoring attacks × models × defences, in one pass over the files on disk."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from feint.defenses.chain import Defense
from feint.submission.errors import FeintError
from feint.submission.images import Pixels, read_picture
from feint.submission.parallel import batched, threaded_map
from feint.submission.plan import by_output_name, find_clean_images
from feint.submission.png import read_stamp
from feint.submission.progress import Progress
from feint.submission.sign_noise import SignNoise

from . import gallery
from .attack_folder import CONTROL, AttackFolder, Entry
from .predictions import Predictions

log = logging.getLogger(__name__)

UNDEFENDED = Defense("none")
BATCH_BYTES = 16 << 20  # of clean images


@dataclass(frozen=True)
class Sample:
    name: str
    clean: Pixels
    digest: str
    entries: list[Entry]  # one for each attack


@dataclass
class Scoring:
    """The folders to score, and what is learnt as they are read."""

    clean: Path
    folders: Sequence[Path]
    defenses: Sequence[Defense]
    eps: int | None  # None takes each image's from its stamp
    seed: int
    control: bool
    gallery_wanted: bool = False
    titles: Sequence[str] = ()  # of the folders; by default their names
    scored: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    pictures: dict[tuple[AttackFolder, int], list[Pixels]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.folders or not self.defenses:
            raise FeintError("name at least one adversarial folder and one defence")
        self.names = list(by_output_name(self.clean, find_clean_images(self.clean, self.folders)).values())
        titles = [*self.titles] or [folder.absolute().name for folder in self.folders]
        titles = titles if len(set(titles)) == len(titles) else list(map(str, self.folders))
        for kind, listed in (("folder", titles), ("defence", [defense.name for defense in self.defenses])):
            for title in listed:
                if listed.count(title) > 1:
                    raise FeintError(f"the {kind} {title} is given twice")
        self.attacks = [AttackFolder(*pair, self.names, self.eps) for pair in zip(self.folders, titles, strict=True)]
        self.controls = _controls(self.attacks) if self.control else {}
        if read_stamp(self.clean / self.names[0]):
            log.warning("%s holds attacked images; the clean folder comes first", self.clean)
        self.digest = sha256()
        self.shown = gallery.evenly_spaced(self.names) if self.gallery_wanted else set()

    def batches(self, progress: Progress, limit: int = BATCH_BYTES) -> Iterator[list[Sample]]:
        progress(0, len(self.names), "scoring")
        samples = filter(None, threaded_map(self._read, self.names))
        for batch in batched(samples, lambda sample: sample.clean.nbytes, limit):
            for sample in batch:
                self._record(sample)
            yield batch
            progress(len(self.scored), len(self.names), "scoring")
        if not self.scored:
            raise FeintError(f"{self.clean} holds no readable images")

    def noisy(self, control: str, name: str, pixels: Pixels) -> Pixels:
        return SignNoise(self.seed)(pixels, self.controls[control][name])

    def classify(self, predictions: Predictions, progress: Progress, rank: int = 0, size: int = 1) -> None:
        """Process `rank` of `size` classifies every `size`th batch. The batches, and so the answers, stay the same."""
        for model in predictions.models:
            for defense in self.defenses:
                defense.check_classes(model.info.classes)
        for turn, batch in enumerate(self.batches(progress)):
            ours = turn % size == rank
            clean = [(sample.name, sample.clean if ours else None) for sample in batch]
            predictions.add("clean", clean, [UNDEFENDED, *self.defenses])
            for control in self.controls:
                noisy = [(s.name, self.noisy(control, s.name, s.clean) if ours else None) for s in batch]
                predictions.add(control, noisy, self.defenses)
                del noisy  # as large as the batch
            for index, attack in enumerate(self.attacks):
                images = [(s.name, s.entries[index].pixels if ours else None) for s in batch]
                predictions.add(attack.key, images, [*self.defenses, *[UNDEFENDED] * self.gallery_wanted])

    def _read(self, name: str) -> Sample | None:
        try:
            picture = read_picture(self.clean / name)
        except FeintError as error:
            log.error("%s", error)
            self.unreadable.append(name)
            return None
        entries = [attack.read(name, picture.pixels) for attack in self.attacks]
        return Sample(name, picture.pixels, picture.digest(), entries)

    def _record(self, sample: Sample) -> None:
        for attack, entry in zip(self.attacks, sample.entries, strict=True):
            attack.record(sample.name, entry)
            if sample.name in self.shown and entry.pixels is not None:
                self.pictures[attack, len(self.scored)] = gallery.pictures(
                    sample.clean, entry.pixels, attack.budgets[sample.name]
                )
        self.digest.update(sample.digest.encode())
        self.scored.append(sample.name)


def _controls(attacks: Sequence[AttackFolder]) -> dict[str, dict[str, int]]:
    """Each noise control's eps for each image. Attacks with the same budgets share one."""
    controls = {}
    alike = all(attack.budgets == attacks[0].budgets for attack in attacks)
    for attack in attacks:
        first = next(other for other in attacks if other.budgets == attack.budgets)
        attack.control = CONTROL if alike else f"{CONTROL} for {first.name}"
        controls[attack.control] = attack.budgets
    return controls
