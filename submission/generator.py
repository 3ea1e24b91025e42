"""Running a generator file on images of any size."""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .attack import Attack, Candidate, Example
from .budget import add_direction
from .classes import ClassList
from .errors import FeintError, cause, suggest
from .images import SIDE, Pixels, resize
from .runtime import Session, cpu_session, cuda_session

FORMAT = 1
CARD_KEY = "feint"
TARGETED = "targeted generator"
GENERATORS = ("generator", TARGETED)
SHIPPED = Path(__file__).parent / "generators"


def shipped_generators() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.onnx"))}


def find_generator(name: str | Path) -> Path:
    path = shipped_generators().get(str(name), Path(name))
    if not path.is_file():
        raise FeintError(f"no generator or file '{name}'; {suggest(str(name), shipped_generators())}")
    return path


def read_card(session: Session, path: Path) -> dict[str, Any]:
    text = session.get_modelmeta().custom_metadata_map.get(CARD_KEY)
    if text is None:
        raise FeintError(f"{path} is not a generator from `feint export`: it has no card")
    card: dict[str, Any] = json.loads(text)
    if card["format"] > FORMAT:
        raise FeintError(f"{path} comes from a newer feint (format {card['format']}); upgrade")
    return card


class Generator(Attack):
    """An attack in one pass. Several threads may call it at once."""

    def __init__(self, name: str | Path = "default", device: str = "auto", kinds: Sequence[str] = GENERATORS) -> None:
        self.path = find_generator(name)
        try:
            model = self.path.read_bytes()
            self.session = cpu_session(model)
            self.card = read_card(self.session, self.path)
            self.kind: str = self.card["kind"]
            if self.kind == TARGETED:
                self.classes = ClassList(self.path.stem, self.card["classes"], self.card["class_names"])
                self.targets, self.needs_targets = set(self.card["targets"]), True
            self.identity = {
                "attack": self.path.stem,
                "sha256": sha256(model).hexdigest(),
                "sources": self.card["sources"],
                "weights": self.card.get("weights", []),
                "own_sources": self.card.get("own_sources", False),
            }
        except FeintError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise FeintError(f"generator {self.path} is damaged or not ONNX: {cause(error)}") from error
        if self.kind not in kinds:
            raise FeintError(f"{self.path} is a {self.kind}, not a {kinds[0]}")
        blank, target = np.zeros((SIDE, SIDE, 3), np.uint8), min(self.targets, default=None)
        gpu = cuda_session(model, device, lambda session: _run(session, blank, 16, target))
        self.session, self.device = (gpu, "cuda") if gpu else (self.session, "cpu")

    def direction(self, pixels: Pixels, eps: int, target: int | None = None) -> NDArray[np.float32]:
        """The perturbation of a 299 px copy, in units of eps."""
        try:
            return _run(self.session, resize(pixels, SIDE, SIDE), eps, target)
        except MemoryError:
            raise
        except Exception as error:
            raise FeintError(f"generator {self.path} failed: {cause(error)}") from error

    def propose(self, example: Example, eps: int) -> Candidate:
        return add_direction(example.pixels, self.direction(example.pixels, eps, example.target), eps)


def _run(session: Session, pixels: Pixels, eps: int, target: int | None) -> NDArray[np.float32]:
    feed = {"image": pixels[None], "eps": np.array([eps], np.float32)}
    feed |= {} if target is None else {"target": np.array([target], np.int64)}
    direction: NDArray[np.float32] = session.run(["direction"], feed)[0].reshape(SIDE, SIDE, 3)
    if not np.isfinite(direction).all():
        raise ValueError("its output is not a number")
    return direction
