"""Refinement beside torchattack's transfer attacks, on the same sources: strength against seconds an image."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchattack
from torch import Tensor

from feint.attacks.clock import EXIT_SECONDS, Clock
from feint.attacks.in_memory import attack_images
from feint.attacks.registry import build_attack
from feint.data.images import Pixels, find_images, read_picture
from feint.models.catalog import HELD_OUT, REFINEMENT_SOURCES
from feint.models.registry import load_classifiers
from feint.models.tensors import resample, to_tensor

SECONDS, BRIEFLY = 5.0, 0.5  # for each image
CASES = ((16, True), (4, False), (8, False), (16, False))  # eps, and whether it has targets
PEERS = {"DI-FGSM": torchattack.DIFGSM, "BSR": partial(torchattack.BSR, num_scale=2)}  # 20 copies allow one step
BATCH = 4

Run = Callable[[], list[Pixels]]


class Ensemble(torch.nn.Module):
    """The sources' mean logits, as timm builds them."""

    def __init__(self) -> None:
        super().__init__()
        self.models = [
            timm.create_model(name, pretrained=True).eval().requires_grad_(False) for name in REFINEMENT_SOURCES
        ]

    def forward(self, images: Tensor) -> Tensor:
        mean, std = (torch.tensor(self.models[0].pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
        return torch.stack([model((resample(images, 224) - mean) / std) for model in self.models]).mean(0)


def peer(name: str, ensemble: Ensemble, clean: list[Pixels], eps: int, targets: Any, steps: int) -> list[Pixels]:
    images = to_tensor(clean, torch.device("cpu")).contiguous()
    classes = ensemble(images).argmax(1) if targets is None else torch.tensor(targets)
    # Targets need longer steps than the default eps / steps, which is right without them.
    options = {"targeted": True, "alpha": max(2, eps / steps) / 255} if targets is not None else {}
    attack = PEERS[name](ensemble, lambda x: x, "cpu", eps=eps / 255, steps=steps, **options)
    results = torch.cat([attack(*batch) for batch in zip(images.split(BATCH), classes.split(BATCH), strict=True)])
    return [*(255 * results.detach()).round().byte().permute(0, 2, 3, 1).numpy()]


def measure(images: Path, count: int = 12) -> dict[str, Any]:
    """Models are loaded before the clock starts, for both. The targets are drawn at random."""
    clean = [read_picture(images / name).pixels for name in find_images(images)[:count]]
    ensemble, victims = Ensemble(), load_classifiers(HELD_OUT, "cpu", "auto")
    refinement: Any = build_attack("refine", device="cpu")
    before = np.array([victim.logits(clean).argmax(1) for victim in victims])
    steps = {}
    for name in PEERS:
        for _ in range(2):  # the first only warms up
            started = time.perf_counter()
            peer(name, ensemble, clean[:BATCH], 16, [0] * BATCH, 2)
        steps[name] = round(SECONDS * 2 * BATCH / (time.perf_counter() - started))

    def refine(seconds: float, eps: int, targets: Any) -> list[Pixels]:
        clock = Clock(seconds * count + EXIT_SECONDS)
        clock.images = count
        return attack_images(refinement.timed(clock), clean, eps, targets)

    def row(tool: str, run: Run, eps: int, targets: Any) -> dict[str, Any]:
        started = time.perf_counter()
        results, seconds = run(), (time.perf_counter() - started) / count
        after = np.array([victim.logits(results).argmax(1) for victim in victims])
        rate = float(np.mean(after != before if targets is None else after == targets))
        return {"eps": eps, "targeted": targets is not None, "tool": tool, "seconds_per_image": seconds, "rate": rate}

    rows = []
    for eps, aimed in CASES:
        case = eps, np.random.default_rng(0).integers(0, 1000, count).tolist() if aimed else None
        theirs = [row(name, partial(peer, name, ensemble, clean, *case, steps[name]), *case) for name in PEERS]
        half = min(each["seconds_per_image"] for each in theirs) / 2
        generator = build_attack("generator", generator="targeted" if aimed else "default", device="cpu")
        ours = (
            partial(attack_images, generator, clean, *case),
            partial(refine, BRIEFLY, *case),
            partial(refine, half, *case),
        )
        rows += [*(row("feint", run, *case) for run in ours), *theirs]
    return {"n": count, "torchattack": torchattack.__version__, "steps": steps, "results": rows}
