"""A folder of adversarial images from any tool, read as the competition would read it."""

import math
from collections import Counter
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from ..defenses.classifier import About
from ..submission.budget import distances, enforce
from ..submission.errors import FeintError
from ..submission.images import Pixels, find_images, read_picture
from ..submission.plan import by_output_name, output_name
from ..submission.png import Stamp, read_stamp
from .models import is_among


@dataclass(frozen=True)
class Entry:
    pixels: Pixels | None  # within the budget; None counts as a failure
    problem: str = ""
    linf: int = 0  # as it was on disk
    squared_error: float = 0.0  # as it is scored
    digest: str = ""
    stamp: Stamp | None = None


class AttackFolder:
    def __init__(self, folder: Path, name: str, clean_names: list[str], eps: int) -> None:
        self.folder, self.name, self.eps = folder, name, eps
        self.key = ("folder", name)  # for its predictions, even if it is named "clean"
        wanted = set(map(output_name, clean_names))
        # Some tools keep the extension, and some add .png to it.
        renamed = {f"{clean}.png": output_name(clean) for clean in clean_names}
        files = by_output_name(folder, find_images(folder))
        self.files = {renamed[key]: file for key, file in files.items() if key in renamed}
        self.files |= {key: file for key, file in files.items() if key in wanted}
        if not self.files:
            raise FeintError(f"no image in {folder} has the name of a clean image, such as {clean_names[0]}")
        self.failed: dict[str, str] = {}
        self.over_budget: dict[str, int] = {}
        self.stamps: list[Stamp | None] = []  # each different one, less what is an image's own
        self.linf, self.sums, self.digest = 0, Counter[str](), sha256()

    def read(self, name: str, clean: Pixels) -> Entry:
        """Safe to call from several threads. `record` must follow, in the images' order."""
        if output_name(name) not in self.files:
            return Entry(None, "missing")
        path = self.folder / self.files[output_name(name)]
        try:
            picture = read_picture(path)
        except FeintError:
            return Entry(None, "unreadable")
        if picture.pixels.shape != clean.shape:
            return Entry(None, "of another size")
        linf = int(distances(picture.pixels, clean).max())
        pixels = picture.pixels if linf <= self.eps else enforce(clean, picture.pixels, self.eps)
        squared_error = float(np.square(distances(pixels, clean), dtype=np.uint16).sum(dtype=np.int64))
        return Entry(pixels, "", linf, squared_error, picture.digest(), read_stamp(path))

    def record(self, name: str, entry: Entry) -> None:
        if entry.pixels is None:
            self.failed[name] = entry.problem
            return
        if entry.linf > self.eps:
            self.over_budget[name] = entry.linf
        stamp = entry.stamp and {key: value for key, value in entry.stamp.items() if key not in ("input", "target")}
        if stamp not in self.stamps:
            self.stamps.append(stamp)
        self.linf = max(self.linf, entry.linf)
        self.sums.update({"images": 1, "values": entry.pixels.size})
        self.sums.update({"squared_error": entry.squared_error, "l2": math.sqrt(entry.squared_error)})
        self.digest.update(entry.digest.encode())

    def access(self, model: About) -> str:
        stamps = [stamp for stamp in self.stamps if stamp]
        if any(model.facts["sha256"] in stamp.get("weights", ()) for stamp in stamps):
            return "white-box"
        if any(is_among(model, stamp.get("sources", ())) for stamp in stamps):
            # Users' modules and files often share a name, and their weights would have matched.
            return "unknown" if model.origin in ("module", "file") else "white-box"
        # A user's model may be a source in another form: an export of theirs, or of an ImageNet model.
        may_be_hub_model = model.origin != "hub" and model.imagenet_sized
        in_disguise = any(s.get("own_sources") or (may_be_hub_model and s.get("sources")) for s in stamps)
        return "unknown" if in_disguise or not stamps or None in self.stamps else "black-box"

    def summary(self) -> dict[str, Any]:
        sums = self.sums
        error = sums["squared_error"]
        return {
            "name": self.name,
            "sha256": self.digest.hexdigest(),
            "made_by": [stamp or {"attack": "unknown"} for stamp in self.stamps],
            "linf": self.linf,
            "l2": sums["l2"] / sums["images"] if sums["images"] else None,
            "psnr": 10 * math.log10(255**2 * sums["values"] / error) if error else None,
            "failed": self.failed,
            "over_budget": self.over_budget,
        }
