"""Run each gradient attack beside torchattack's, on the same images and models, and compare them."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchattack
from torch import Tensor

from feint.attacks.in_memory import attack_images
from feint.attacks.registry import build_attack
from feint.data.images import Pixels, find_images, read_picture
from feint.models.catalog import HELD_OUT, SOURCES
from feint.models.registry import load_classifiers
from feint.models.tensors import resample, to_tensor

EPS, BATCH = 16, 4  # both tools are fastest on a CPU with that many images at once
PEERS: dict[str, Callable[..., Any]] = {
    "fgsm": torchattack.FGSM,
    "pgd": partial(torchattack.PGD, alpha=EPS / 4 / 255),
    "mi-fgsm": torchattack.MIFGSM,
    "di-fgsm": torchattack.DIFGSM,
    "bsr": partial(torchattack.BSR, steps=2, num_scale=4, num_block=2),
}
OPTIONS = {"bsr": {"steps": 2, "copies": 4}}  # in full, it takes torchattack a minute for each image


class Ensemble(torch.nn.Module):
    """The models' mean logits, as timm builds them. Each sees the whole image at its own size."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.models = [timm.create_model(name, pretrained=True).eval().requires_grad_(False) for name in names]

    def forward(self, images: Tensor) -> Tensor:
        logits = []
        for model in self.models:
            mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
            logits.append(model((resample(images, model.pretrained_cfg["input_size"][-1]) - mean) / std))
        return torch.stack(logits).mean(0)

    def attack(
        self, method: str, clean: Sequence[Pixels], eps: int, targets: Sequence[int] | None = None, **options: Any
    ) -> list[Pixels]:
        """With torchattack."""
        attack = PEERS[method](self, lambda images: images, "cpu", eps=eps / 255, **options)
        batches = to_tensor(clean, torch.device("cpu")).contiguous().split(BATCH)
        classes = torch.tensor(targets).split(BATCH) if targets else (self(batch).argmax(1) for batch in batches)
        results = torch.cat([attack(*pair).detach() for pair in zip(batches, classes, strict=True)])
        return [*(255 * results).round().byte().permute(0, 2, 3, 1).numpy()]


class Victims:
    """The held-out models, and their answers to the first images of a folder."""

    def __init__(self, images: Path, count: int) -> None:
        self.names = find_images(images)[:count]
        self.clean = [read_picture(images / name).pixels for name in self.names]
        self.models = load_classifiers(HELD_OUT, "cpu", "auto")
        self.before = self.answers(self.clean)

    def answers(self, images: Sequence[Pixels]) -> np.ndarray:
        return np.array([model.logits(images).argmax(1) for model in self.models])

    def rates(self, attacked: Sequence[Pixels], targets: Sequence[int] | None = None) -> list[float]:
        """How often each model is fooled, or led to the target."""
        after = self.answers(attacked)
        return (after == targets if targets else after != self.before).mean(1).tolist()


def measure(images: Path, count: int = 8) -> dict[str, Any]:
    """The models are loaded, and each tool has taken a step, before the clock starts."""
    ensemble, victims, rows = Ensemble(SOURCES), Victims(images, count), []
    for method in (next(iter(PEERS)), *PEERS):
        ours = build_attack(method, device="cpu", **OPTIONS.get(method, {}))
        for tool, run in {
            "feint": partial(attack_images, ours),
            "torchattack": partial(ensemble.attack, method),
        }.items():
            started = time.perf_counter()
            results, seconds = run(victims.clean, EPS), (time.perf_counter() - started) / len(victims.clean)
            fooled = float(np.mean(victims.rates(results)))
            rows.append({"method": method, "tool": tool, "seconds_per_image": seconds, "fooling_rate": fooled})
    return {"sources": SOURCES, "n": len(victims.clean), "torchattack": torchattack.__version__, "results": rows[2:]}
