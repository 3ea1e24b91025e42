"""The learned purifier: a network like the generator, trained to undo perturbations."""

from pathlib import Path

from feint.submission.budget import project
from feint.submission.errors import FeintError
from feint.submission.generator import Generator
from feint.submission.images import SIDE, Pixels, resize

SHIPPED = Path(__file__).parent / "purifiers" / "default.onnx"


class Purifier:
    def __init__(self, path: Path = SHIPPED) -> None:
        if not path.is_file():
            raise FeintError(f"purifier file {path} does not exist")
        self.network = Generator(path.absolute(), "cpu", kinds=["purifier"])
        self.sources: list[str] = self.network.card["sources"]
        self.digest: str = self.network.identity["sha256"]

    def __call__(self, pixels: Pixels) -> Pixels:
        pixels, reach = resize(pixels, SIDE, SIDE), max(self.network.card["eps"])
        return project(pixels, pixels + self.network.direction(pixels, reach) * reach, reach)
