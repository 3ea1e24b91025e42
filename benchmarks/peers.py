"""Run each gradient attack beside torchattack's, on the same images and model, and compare them.

python -m feint.benchmarks.peers IMAGES > peers.json
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchattack

from feint.models.catalog import HELD_OUT
from feint.models.registry import load_classifiers, load_models
from feint.models.tensors import to_tensor
from feint.submission.images import Pixels, find_images, read_picture
from feint.training.baselines import GradientAttack

from .timing import facts

EPS = 16
PEERS: dict[str, tuple[Any, dict[str, float]]] = {
    "fgsm": (torchattack.FGSM, {}),
    "pgd": (torchattack.PGD, {"alpha": EPS / 4 / 255}),
    "mi-fgsm": (torchattack.MIFGSM, {}),
    "di-fgsm": (torchattack.DIFGSM, {}),
    "bsr": (torchattack.BSR, {}),
}


def main(images: Path, count: int = 40, source: str = "mobilenetv2_100.ra_in1k") -> None:
    """IMAGES holds 299 px images, and SOURCE is a timm CNN."""
    clean = [read_picture(images / name).pixels for name in find_images(images)[:count]]
    (model,) = load_models([source], "cpu", "auto")
    plain = timm.create_model(source, pretrained=True).eval().requires_grad_(False)
    victims = load_classifiers(HELD_OUT, "cpu", "auto")
    before = [victim.logits(clean).argmax(1) for victim in victims]

    def normalise(batch: torch.Tensor) -> torch.Tensor:
        return (batch - model.mean) / model.std

    def theirs(method: str, pixels: Pixels) -> Pixels:
        kind, options = PEERS[method]
        batch = to_tensor([pixels], model.device)
        result = kind(plain, normalise, "cpu", eps=EPS / 255, **options)(batch, plain(normalise(batch)).argmax(1))
        return (255 * result[0].detach()).round().byte().permute(1, 2, 0).numpy()

    rows = []
    for method in PEERS:
        ours = GradientAttack(method, [model])
        for tool in ("feint", "torchattack"):
            started = time.perf_counter()
            results = [ours(pixels, EPS) if tool == "feint" else theirs(method, pixels) for pixels in clean]
            seconds = (time.perf_counter() - started) / len(clean)
            fooled = np.mean([victim.logits(results).argmax(1) for victim in victims] != np.array(before))
            rows.append({"method": method, "tool": tool, "seconds_per_image": seconds, "fooling_rate": float(fooled)})
    found: dict[str, Any] = facts() | {"source": source, "n": len(clean), "results": rows}
    found["libraries"] = found["libraries"] | {"torchattack": torchattack.__version__}
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
