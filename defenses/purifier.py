"""The learned purifier: a network like the generator, trained to undo perturbations."""

from pathlib import Path

import numpy as np

from feint.core.errors import FeintError
from feint.data.budget import project
from feint.data.images import SIDE, Pixels, resize
from feint.models.network_file import PURIFIER, NetworkFile

from .base import Step

SHIPPED = Path(__file__).parent / "purifiers" / "default.onnx"


def purifier_step(name: str, file: str | None) -> Step:
    path = Path(file or SHIPPED)
    if not path.is_file():
        raise FeintError(f"purifier file {path} does not exist")
    network = NetworkFile(path, kinds=[PURIFIER])
    pool = [member for stage in (*network.card.get("lineage", ()), network.card) for member in stage.get("pool", ())]
    reach = max(network.card["eps"])

    def purify(pixels: Pixels, rng: np.random.Generator) -> Pixels:
        pixels = resize(pixels, SIDE, SIDE)
        return project(pixels, pixels + network.direction(pixels, reach) * reach, reach)

    name = f"purifier:{path.name}" if file else name
    return Step(
        name,
        purify,
        network.sha256,
        sources=tuple(network.sources),
        pool=tuple(pool),
        file=path,
        twin="feint.training.purifier.twin:purifier",
    )
