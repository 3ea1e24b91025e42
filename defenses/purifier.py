"""The learned purifier: a network like the generator, trained to undo perturbations."""

from pathlib import Path

from ..submission.errors import FeintError
from ..submission.generator import Generator
from ..submission.images import SIDE, Pixels, resize

SHIPPED = Path(__file__).parent / "purifiers" / "default.onnx"


class Purifier:
    def __init__(self, path: Path = SHIPPED) -> None:
        if not path.is_file():
            raise FeintError(f"purifier file {path} does not exist")
        self.network = Generator(path.absolute(), "cpu", kinds=["purifier"])
        self.sources: list[str] = self.network.card["sources"]
        self.digest: str = self.network.identity["sha256"]

    def __call__(self, pixels: Pixels) -> Pixels:
        return self.network(resize(pixels, SIDE, SIDE), max(self.network.card["eps"]))
