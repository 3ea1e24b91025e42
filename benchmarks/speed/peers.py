"""Run each gradient attack beside torchattack's, on the same images and model, and compare them."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchattack

from feint.attacks.registry import build_attack
from feint.data.images import Pixels, find_images, read_picture
from feint.models.catalog import HELD_OUT
from feint.models.registry import load_classifiers, load_models
from feint.models.tensors import to_tensor

EPS = 16
PEERS: dict[str, tuple[Any, dict[str, float]]] = {
    "fgsm": (torchattack.FGSM, {}),
    "pgd": (torchattack.PGD, {"alpha": EPS / 4 / 255}),
    "mi-fgsm": (torchattack.MIFGSM, {}),
    "di-fgsm": (torchattack.DIFGSM, {}),
    "bsr": (torchattack.BSR, {}),
}


def measure(images: Path, count: int = 8, source: str = "mobilenetv2_100.ra_in1k") -> dict[str, Any]:
    """IMAGES holds 299 px images, and SOURCE is a timm CNN."""
    clean = [read_picture(images / name).pixels for name in find_images(images)[:count]]
    (model,) = load_models([f"{source}@299"], "cpu", "auto")  # as torchattack feeds it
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
        ours = build_attack(method, models=[f"{source}@299"], device="cpu")
        for tool in ("feint", "torchattack"):
            started = time.perf_counter()
            results = [ours(pixels, EPS) if tool == "feint" else theirs(method, pixels) for pixels in clean]
            seconds = (time.perf_counter() - started) / len(clean)
            fooled = np.mean([victim.logits(results).argmax(1) for victim in victims] != np.array(before))
            rows.append({"method": method, "tool": tool, "seconds_per_image": seconds, "fooling_rate": float(fooled)})
    return {"source": source, "n": len(clean), "torchattack": torchattack.__version__, "results": rows}
