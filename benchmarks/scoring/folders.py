"""The clean folder and the attacks' folders, read side by side."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from feint.attacks.noise import SignNoise
from feint.core.errors import FeintError, check_distinct
from feint.core.parallel import batched, threaded_map
from feint.core.progress import Progress
from feint.data.budget import linf
from feint.data.images import Pixels
from feint.data.sources import ImageSource

from . import thumbnails
from .attack_folder import CONTROL, AttackFolder, Entry
from .report import Images

log = logging.getLogger(__name__)

BATCH_BYTES = 16 << 20  # of clean images


@dataclass(frozen=True)
class Sample:
    name: str
    clean: Pixels
    digest: str
    entries: list[Entry]  # one for each attack


@dataclass
class ScoredFolders:
    """The folders to score, and what is learnt as they are read."""

    clean: ImageSource
    folders: Sequence[ImageSource]
    eps: int | None  # None takes each image's from its stamp
    seed: int
    control: bool
    gallery_wanted: bool = False
    titles: Sequence[str] = ()  # of the folders; by default their names
    made_on: Sequence[str] = ()  # the models behind images that have no stamp
    scored: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    pictures: dict[tuple[AttackFolder, int], list[Pixels]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.names = list(self.clean.names(skip=self.folders).values())
        titles = [*self.titles] or _titles(self.folders)
        check_distinct("adversarial folder", titles)
        self.attacks = [
            AttackFolder(each, title, self.names, self._eps(each), self.made_on)
            for each, title in zip(self.folders, titles, strict=True)
        ]
        self.controls = _controls(self.attacks) if self.control else {}
        if self.clean.stamp(self.names[0]):
            log.warning("%s holds attacked images; the clean folder comes first", self.clean.title)
        self.digest = sha256()
        self.shown = thumbnails.evenly_spaced(self.names) if self.gallery_wanted else set()

    def _eps(self, attacked: ImageSource) -> int | None:
        """Images in memory have no stamps, so their largest change stands in."""
        if self.eps is not None or attacked.folder:
            return self.eps
        if self.clean.folder or len(attacked.names()) != len(self.names):
            raise FeintError(f"{attacked.title} must hold an image for each clean one in memory, in the same order")
        pairs = ((self.clean.read(name).pixels, attacked.read(name).pixels) for name in self.names)
        return max((linf(*pair) for pair in pairs if pair[0].shape == pair[1].shape), default=0)

    def batches(self, progress: Progress) -> Iterator[list[Sample]]:
        progress(0, len(self.names), "scoring")
        samples = filter(None, threaded_map(self._read, self.names))
        for batch in batched(samples, lambda sample: sample.clean.nbytes, BATCH_BYTES):
            for sample in batch:
                self._record(sample)
            yield batch
            progress(len(self.scored), len(self.names), "scoring")
        if not self.scored:
            raise FeintError(f"{self.clean.title} holds no readable images")

    def noisy(self, control: str, sample: Sample) -> Pixels:
        return SignNoise(self.seed)(sample.clean, self.controls[control][sample.name])

    def summary(self) -> Images:
        return {"n": len(self.scored), "sha256": self.digest.hexdigest(), "unreadable": sorted(self.unreadable)}

    def _read(self, name: str) -> Sample | None:
        try:
            picture = self.clean.read(name)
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
                self.pictures[attack, len(self.scored)] = thumbnails.pictures(
                    sample.clean, entry.pixels, attack.budgets[sample.name]
                )
        self.digest.update(sample.digest.encode())
        self.scored.append(sample.name)


def _titles(sources: Sequence[ImageSource]) -> list[str]:
    """As little of each path as tells them apart, since reports travel."""
    paths = [each.folder.absolute().parts if each.folder else (each.title,) for each in sources]
    depths = range(1, max(map(len, paths), default=1) + 1)
    depth = next((depth for depth in depths if len({path[-depth:] for path in paths}) == len(paths)), 1)
    return ["/".join(path[-depth:]) for path in paths]


def _controls(attacks: Sequence[AttackFolder]) -> dict[str, dict[str, int]]:
    """Each noise control's eps for each image. Attacks with the same budgets share one."""
    controls = {}
    alike = all(attack.budgets == attacks[0].budgets for attack in attacks)
    for attack in attacks:
        first = next(other for other in attacks if other.budgets == attack.budgets)
        attack.control = CONTROL if alike else f"{CONTROL} for {first.name}"
        controls[attack.control] = attack.budgets
    return controls
