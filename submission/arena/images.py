"""A contest's images, under names that give no label away, and their labels as the competition counts."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import numpy as np

from feint.core.errors import FeintError
from feint.core.parallel import threaded_map
from feint.data.classes import IMAGENET_CLASSES, ClassList
from feint.data.folders import by_output_name, find_clean_images
from feint.data.images import SIDE, Pixels, read_picture
from feint.data.labels import Labels, resolve, settle_base, target_base
from feint.data.truth import TruthFiles
from feint.submission.contract import BATCH

COMPETITION = ClassList("the competition", IMAGENET_CLASSES, None)


def code_name(text: str) -> str:
    return sha256(text.encode(errors="surrogateescape")).hexdigest()[:16] + ".png"


class ArenaImages:
    def __init__(self, folder: Path, labels: Path, targets: Path | None, base: int | None, out: Path) -> None:
        self.folder = folder
        names = list(by_output_name(folder, find_clean_images(folder, [out])).values())
        files = TruthFiles(labels, targets, base, names)
        assert files.labels
        # A file's name or folder may tell its class, so each gets a code that also shuffles the batches.
        secret = sha256(
            b"".join(threaded_map(lambda name: sha256(self._read(name).tobytes()).digest(), names))
        ).digest()
        codes = {code_name(f"{secret.hex()}{index}"): name for index, name in enumerate(names)}
        self.real_names = dict(sorted(codes.items()))
        self.label_texts, self.target_texts = files.labels, files.targets
        self.labels = resolve(files.labels, list(self.real_names.values()), COMPETITION, base)
        self.targets = files.targets and resolve(files.targets, list(self.real_names.values()), COMPETITION, base)

    def _read(self, name: str) -> Pixels:
        pixels = read_picture(self.folder / name).pixels
        if pixels.shape[:2] != (SIDE, SIDE):
            raise FeintError(
                f"{self.folder / name} is {pixels.shape[1]}×{pixels.shape[0]}; a contest needs {SIDE}×{SIDE}"
            )
        return pixels

    def batches(self) -> Iterator[dict[str, Pixels]]:
        codes = list(self.real_names)
        for start in range(0, len(codes), BATCH):
            batch = codes[start : start + BATCH]
            yield dict(zip(batch, threaded_map(self._read, map(self.real_names.__getitem__, batch)), strict=True))

    def truth(self, clean_answers: Iterable[Mapping[str, int]]) -> tuple[dict[str, int], dict[str, int]]:
        """Labels and targets from 1. The defences' answers on the first batch are drawn on only if need be."""
        base = self._base(clean_answers)
        labels = dict(zip(self.real_names, (self.labels.counted_from(base) + 1).tolist(), strict=True))
        if not (self.targets and self.target_texts):
            return labels, {}
        targets = self.targets.counted_from(target_base(self.target_texts, self.targets, base, COMPETITION)) + 1
        return labels, dict(zip(self.real_names, targets.tolist(), strict=True))

    def _base(self, clean_answers: Iterable[Mapping[str, int]]) -> int | None:
        with suppress(FeintError):
            return target_base(self.label_texts, self.labels, None, COMPETITION)  # by range or format
        first = Labels(self.labels.values[:BATCH], self.labels.bases)
        bases = set()
        for answers in clean_answers:  # all, or one that counts wrongly could spoil the others' scores
            predicted = [answers.get(code, 0) for code in list(self.real_names)[:BATCH]]
            with suppress(FeintError):
                bases.add(settle_base(first, np.array(predicted) - 1, COMPETITION))
        if len(bases) != 1:
            doubt = "the defences disagree on" if bases else "no defence shows"
            raise FeintError(f"{doubt} whether {self.label_texts.origin} counts from 0 or 1; use --label-base")
        return bases.pop()
