"""The one-pass attack: a generator file, run on images of any size."""

import os
from functools import lru_cache
from pathlib import Path

from feint.attacks.base import Attack, Candidate, Example
from feint.core.errors import FeintError, suggest
from feint.data.budget import add_direction
from feint.data.classes import ClassList
from feint.models.network_file import GENERATOR, TARGETED, NetworkFile

SHIPPED = Path(__file__).parent / "generators"


def shipped_generators() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.onnx")) if path.suffixes == [".onnx"]}


def find_generator(name: str | Path) -> Path:
    path = shipped_generators().get(str(name), Path(name))
    if not path.is_file():
        raise FeintError(f"no generator or file '{name}'; {suggest(str(name), shipped_generators())}")
    return path


class Generator(Attack):
    def __init__(self, name: str | Path = "default", device: str = "auto") -> None:
        self.network = NetworkFile(find_generator(name), device, (GENERATOR, TARGETED))
        self.card, self.device, name = self.network.card, self.network.device, self.network.path.stem
        if self.network.kind == TARGETED:
            self.classes = ClassList(name, self.card["classes"], self.card["class_names"])
            self.targets, self.needs_targets = set(self.card["targets"]), True
        self.identity = {
            "attack": name,
            "sha256": self.network.sha256,
            "sources": self.network.sources,
            "weights": self.card.get("weights", []),
            "own_sources": self.card.get("own_sources", False),
        }

    def propose(self, example: Example, eps: int) -> Candidate:
        return add_direction(example.pixels, self.network.direction(example.pixels, eps, example.target), eps)


def load_generator(generator: str | Path = "default", device: str = "auto") -> Generator:
    """The last few stay loaded, for callers that attack one image at a time."""
    path = find_generator(os.fspath(generator)).absolute()
    return _load(path, device, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load(path: Path, device: str, modified: int) -> Generator:
    return Generator(path, device)
