"""`feint.evaluate` beside AutoAttack's standard suite, on ResNet-18 and on a small, adversarially trained network."""

import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont
from pyautoattack import AutoAttack
from torch import Tensor, nn

import feint
from feint.data.images import find_images, read_picture
from feint.models.registry import load_model
from feint.models.tensors import to_tensor

BUDGETS = (1, 2, 4, 8)
SIDE = 16
CPU = torch.device("cpu")


def digits(count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Faint, turned digits on noise, so that accuracy falls over these budgets."""
    labels, images = rng.integers(0, 10, count), []
    for label in labels:
        mask = Image.new("L", (SIDE, SIDE))
        font = ImageFont.load_default(int(rng.integers(13, 18)))
        ImageDraw.Draw(mask).text(tuple(SIDE / 2 + rng.uniform(-1.5, 1.5, 2)), str(label), 255, font, "mm")
        ink = np.asarray(mask.rotate(rng.uniform(-20, 20), Image.Resampling.BILINEAR))[..., None] / 255
        images.append((rng.normal(110, 8, (SIDE, SIDE, 3)) + ink * rng.uniform(20, 90)).round().astype(np.uint8))
    return to_tensor(images, CPU).contiguous(), torch.from_numpy(labels)


def train_robustly(images: Tensor, labels: Tensor, epochs: int = 6) -> nn.Module:
    torch.manual_seed(0)
    body = [nn.BatchNorm2d(3), nn.Conv2d(3, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU()]
    network = nn.Sequential(*body, nn.Flatten(), nn.Linear(512, 64), nn.ReLU(), nn.Linear(64, 10))
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    pgd = feint.load_attack("pgd", models=feint.UserModel(network, size=SIDE, live=True), steps=5, device="cpu")
    for epoch in range(epochs):
        for batch, classes in zip(images.split(64), labels.split(64), strict=True):
            optimizer.zero_grad()
            F.cross_entropy(
                network(feint.attack(batch, method=pgd, labels=classes, eps=min(epoch, 4))), classes
            ).backward()
            optimizer.step()
    return network.eval()


def compare(spec: Any, images: Tensor, labels: Tensor) -> dict[str, Any]:
    """Both attack the same float32 model through the same preprocessing. AutoAttack's images are rounded to levels."""
    started = time.perf_counter()
    report = feint.evaluate(images, models=spec, labels=labels, eps=BUDGETS, device="cpu", cache=False)
    ours = {"seconds": time.perf_counter() - started, "accuracy": [row["robust_accuracy"] for row in report["results"]]}
    model, accuracy, started = load_model(spec, CPU), [], time.perf_counter()
    for eps in BUDGETS:
        suite = AutoAttack(lambda x: model.classify(model.fit(x)), eps=eps / 255, seed=0)
        found, _ = suite.run_standard_evaluation(images, labels, batch_size=2 * model.info.batch_size)
        pixels = (255 * found).round().byte().permute(0, 2, 3, 1).numpy()
        accuracy.append(float(np.mean(model.logits([*pixels]).argmax(1) == labels.numpy())))
    theirs = {"seconds": time.perf_counter() - started, "accuracy": accuracy}
    return {
        "n": len(images),
        "clean_accuracy": report["results"][0]["clean_accuracy"],
        "feint": ours,
        "AutoAttack": theirs,
    }


def measure(images: Path, count: int = 12, small_count: int = 200) -> dict[str, Any]:
    """ResNet-18's own clean answers are its labels."""
    rng, name = np.random.default_rng(0), "resnet18.a1_in1k"
    small = feint.UserModel(train_robustly(*digits(4096, rng)), "small", SIDE)
    photos = [read_picture(images / file).pixels for file in find_images(images)[:count]]
    answers = torch.from_numpy(load_model(name, CPU).logits(photos).argmax(1))
    models = {"small, adversarially trained": compare(small, *digits(small_count, rng))}
    models[name] = compare(name, to_tensor(photos, CPU).contiguous(), answers)
    return {"pyautoattack": version("pyautoattack"), "eps": BUDGETS, "models": models}
