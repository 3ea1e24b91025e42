"""A folder of adversarial images from any tool, read as the competition would read it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from statistics import mode

import numpy as np

from feint.core.errors import FeintError
from feint.data.budget import DEFAULT_EPS, distances, linf, project
from feint.data.folders import output_name
from feint.data.images import Pixels
from feint.data.png import Stamp
from feint.data.sources import ImageSource
from feint.models.catalog import is_among
from feint.models.classifier import ModelInfo

from .report import Access, AttackSummary

CONTROL = "noise control"


@dataclass(frozen=True)
class Entry:
    pixels: Pixels | None  # within the budget; None counts as a failure
    problem: str = ""
    linf: int = 0  # as it was on disk
    squared_error: float = 0.0  # as it is scored
    digest: str = ""
    stamp: Stamp | None = None


def _tells_sources(stamp: Stamp | None) -> bool:
    """A user's own attack could have used any model."""
    return stamp is not None and bool(stamp.get("declared") or not stamp.get("own_code"))


class AttackFolder:
    def __init__(
        self, source: ImageSource, name: str, clean_names: list[str], eps: int | None, made_on: Sequence[str] = ()
    ) -> None:
        self.source, self.name, self.made_on = source, name, made_on
        self.key = ("folder", name)  # for its predictions, even if it is named "clean"
        wanted = set(map(output_name, clean_names))
        # Some tools keep the extension, and some add .png to it.
        renamed = {f"{clean}.png": output_name(clean) for clean in clean_names}
        files = source.names()
        self.files = {renamed[key]: file for key, file in files.items() if key in renamed}
        self.files |= {key: file for key, file in files.items() if key in wanted}
        if not self.files:
            raise FeintError(f"no image in {source.title} has the name of a clean image, such as {clean_names[0]}")
        self.budgets = self._stamped_budgets(clean_names) if eps is None else dict.fromkeys(clean_names, eps)
        self.control = CONTROL  # the group of noisy images that has the same budgets
        self.failed: dict[str, str] = {}
        self.over_budget: dict[str, int] = {}
        self.stamps: list[Stamp | None] = []  # each different one, less what is an image's own
        self.linf, self.sums, self.digest = 0, Counter[str](), sha256()

    def _stamped_budgets(self, names: list[str]) -> dict[str, int]:
        """An image with no stamp gets the most common eps of those that have one."""
        stamps = ((key, self.source.stamp(file) or {}) for key, file in self.files.items())
        found = {
            key: stamp["eps"] for key, stamp in stamps if type(stamp.get("eps")) is int and 0 <= stamp["eps"] < 256
        }
        usual = mode(found.values() or [DEFAULT_EPS])
        return {name: found.get(output_name(name), usual) for name in names}

    def read(self, name: str, clean: Pixels) -> Entry:
        """Safe to call from several threads. `record` must follow, in the images' order."""
        if output_name(name) not in self.files:
            return Entry(None, "missing")
        file = self.files[output_name(name)]
        try:
            picture = self.source.read(file)
        except FeintError:
            return Entry(None, "unreadable")
        if picture.pixels.shape != clean.shape:
            return Entry(None, "of another size")
        largest, eps = linf(picture.pixels, clean), self.budgets[name]
        pixels = picture.pixels if largest <= eps else project(clean, picture.pixels, eps)
        squares = (np.square(band, dtype=np.uint16).sum(dtype=np.int64) for band in distances(pixels, clean))
        return Entry(pixels, "", largest, float(sum(squares)), picture.digest(), self._stamp(file))

    def _stamp(self, file: str) -> Stamp | None:
        stamp = self.source.stamp(file)
        if self.made_on and not _tells_sources(stamp):
            return (stamp or {"attack": "unknown"}) | {"sources": [*self.made_on], "declared": True}
        return stamp

    def record(self, name: str, entry: Entry) -> None:
        if entry.pixels is None:
            self.failed[name] = entry.problem
            return
        if entry.linf > self.budgets[name]:
            self.over_budget[name] = entry.linf
        stamp = entry.stamp and {
            key: value for key, value in entry.stamp.items() if key not in ("input", "target", "label")
        }
        if stamp not in self.stamps:
            self.stamps.append(stamp)
        self.linf = max(self.linf, entry.linf)
        self.sums.update({"images": 1, "values": entry.pixels.size})
        self.sums.update({"squared_error": entry.squared_error, "l2": math.sqrt(entry.squared_error)})
        self.digest.update(entry.digest.encode())

    def access(self, model: ModelInfo) -> Access:
        stamps = [stamp for stamp in self.stamps if stamp]
        if any(model.facts["sha256"] in stamp.get("weights", ()) for stamp in stamps):
            return "white-box"
        if model.name in self.made_on and any(stamp.get("declared") for stamp in stamps):
            return "white-box"
        if any(is_among(model.name, stamp.get("sources", ())) for stamp in stamps):
            # Users' modules and files often share a name, and their weights would have matched.
            return "unknown" if model.origin in ("module", "file") else "white-box"
        # A user's model may be a source in another form: an export of theirs, or of an ImageNet model.
        may_be_hub_model = model.origin != "hub" and model.imagenet_sized
        in_disguise = any(s.get("own_sources") or (may_be_hub_model and s.get("sources")) for s in stamps)
        return "unknown" if in_disguise or not stamps or not all(map(_tells_sources, self.stamps)) else "black-box"

    def summary(self) -> AttackSummary:
        sums = self.sums
        error = sums["squared_error"]
        return {
            "name": self.name,
            "sha256": self.digest.hexdigest(),
            "made_by": [stamp or {"attack": "unknown"} for stamp in self.stamps],
            "eps": sorted({*self.budgets.values()}),
            "control": self.control,
            "linf": self.linf,
            "l2": sums["l2"] / sums["images"] if sums["images"] else None,
            "psnr": 10 * math.log10(255**2 * sums["values"] / error) if error else None,
            "failed": self.failed,
            "over_budget": self.over_budget,
        }
