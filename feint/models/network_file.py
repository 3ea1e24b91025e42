"""A generator or purifier as `feint export` writes it: an ONNX file that carries its own card."""

import json
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from feint.core import formats
from feint.core.errors import FeintError, cause
from feint.core.onnx_runtime import Session, cpu_session, cuda_session, wants_cuda
from feint.data.images import SIDE, Pixels, resize

CARD_KEY = "feint"
GENERATOR, TARGETED, PURIFIER = KINDS = ("generator", "targeted generator", "purifier")


class Provenance(TypedDict, total=False):
    """What a network was trained on and with. A checkpoint holds it, and passes it on to the card."""

    sources: list[str]  # the models that it trained against
    weights: list[str]  # their hashes
    preprocessing: list[dict[str, Any]]
    own_sources: bool  # whether any was a user's module
    lineage: list[dict[str, Any]]  # the cards of the networks that it was continued from, oldest first
    pool: list[dict[str, str]]  # a purifier's: each attack that it trained on, with a generator's hash
    photos: dict[str, int | str]
    kept_out: int  # photos held back for validation
    hardware: list[str]
    libraries: dict[str, str]
    classes: int  # this and the next two are a targeted generator's
    class_names: Sequence[Sequence[str]] | None
    targets: list[int]
    images: dict[str, int]  # a few-shot surrogate's: the class of each image, by its fingerprint


class Card(Provenance):
    format: int
    kind: str
    precision: str
    eps: list[int]
    steps: int
    seed: int
    recipe: dict[str, Any]
    notes: str


class NetworkFile:
    """Several threads may run it at once."""

    def __init__(self, path: Path, device: str = "cpu", kinds: Sequence[str] = KINDS) -> None:
        self.path = path
        try:
            model = path.read_bytes()
            self.session = cpu_session(model)
            if not (text := self.session.get_modelmeta().custom_metadata_map.get(CARD_KEY)):
                raise FeintError(f"{path} is not a {kinds[0]} from `feint export`: it has no card")
            self.card: Card = json.loads(text)
            formats.check_format(self.card["format"], formats.CARD, path)
            self.kind, self.sources = self.card["kind"], self.card["sources"]
        except FeintError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise FeintError(f"{kinds[0]} {path} is damaged or not ONNX: {cause(error)}") from error
        if self.kind not in kinds:
            raise FeintError(f"{path} is a {self.kind}, not a {kinds[0]}")
        self.sha256 = sha256(model).hexdigest()
        self.device = "cpu"
        if wants_cuda(device):
            self._move_to_cuda(device)

    def _move_to_cuda(self, device: str) -> None:
        """ONNX Runtime has no CUDA kernels for an int8 graph, so its float twin runs there."""
        network = float_twin(self) if self.card.get("precision") == "int8" else self
        if network is None and device == "cuda":
            raise FeintError(
                f"{self.path} is in int8, which CUDA cannot run; "
                f"export its run again without --int8, as {twin_path(self.path).name}"
            )
        blank, target = np.zeros((SIDE, SIDE, 3), np.uint8), min(self.card.get("targets", ()), default=None)
        if network and (gpu := cuda_session(network.path, device, lambda session: _run(session, blank, 16, target))):
            self.session, self.device, self.sha256 = gpu, "cuda", network.sha256

    def direction(self, pixels: Pixels, eps: int, target: int | None = None) -> NDArray[np.float32]:
        """The change to a 299 px copy of the image, in units of eps."""
        pixels = resize(pixels, SIDE, SIDE)
        try:
            return _run(self.session, pixels, eps, target)
        except Exception as error:
            raise FeintError(f"{self.kind} {self.path} failed: {cause(error)}") from error


def twin_path(path: Path) -> Path:
    return path.with_suffix(".float.onnx")


def float_twin(network: NetworkFile) -> NetworkFile | None:
    """The same network in float32: NAME.float.onnx, beside NAME.onnx and from the same training."""
    twin = NetworkFile(twin_path(network.path)) if twin_path(network.path).is_file() else None
    return twin if twin and _training(twin.card) == _training(network.card) else None


def _training(card: Card) -> list[object]:
    return [card["steps"], card.get("photos"), card.get("lineage"), card["recipe"] | {"validation": None}]


def _run(session: Session, pixels: Pixels, eps: int, target: int | None) -> NDArray[np.float32]:
    feed = {"image": pixels[None], "eps": np.array([eps], np.float32)}
    feed |= {} if target is None else {"target": np.array([target], np.int64)}
    direction: NDArray[np.float32] = session.run(["direction"], feed)[0].reshape(SIDE, SIDE, 3)
    if not np.isfinite(direction).all():
        raise ValueError("its output is not a number")
    return direction
