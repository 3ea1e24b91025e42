"""The APR paper's figures: loss landscapes, loss surfaces around an image, loss curves and Grad-CAM."""

import json
from pathlib import Path

import numpy as np
import torch

from feint.attacks.base import Attack
from feint.data.folders import find_clean_images
from feint.data.images import read_picture, resize
from feint.models.grad_cam import with_attention
from feint.models.registry import load_model
from feint.models.tensors import to_tensor
from feint.training.apr import surfaces
from feint.training.apr.groups import surrogate_folders
from feint.training.apr.surrogates import open_surrogate
from feint.training.apr.trainer import transform
from feint.training.engine import metrics

from .experiment_cache import ExperimentCache
from .plots import plot_curves, plot_images, plot_surfaces
from .results import Table

WATCHED = "resnet50.a1_in1k"  # by Grad-CAM, as in the paper
WEIGHT_AXIS = np.linspace(-0.5, 0.5, 15).tolist()
LEVEL_AXIS = np.linspace(-8, 8, 17).tolist()


def draw_pictures(
    cache: ExperimentCache, runs: dict[str, Path], attacks: dict[str, Attack], images: Path, eps: int
) -> Table:
    """From each run's first surrogate, on the images that it trained on. `attacks` name the runs to compare."""
    folders = {name: surrogate_folders(run)[0] for name, run in runs.items()}
    opened = {name: open_surrogate(folder) for name, folder in folders.items()}
    networks = {name: network.to(cache.device) for name, (network, _, _) in opened.items()}
    side = opened["APR"][1].surrogate.side
    photos = [read_picture(images / name).pixels for name in find_clean_images(images)[:20]]
    clean = to_tensor([resize(pixels, side, side) for pixels in photos], cache.device)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        rotated = transform(clean, "rotation")

    landscapes = {name: surfaces.weight_landscape(networks[name], rotated, clean, WEIGHT_AXIS) for name in attacks}
    plot_surfaces(cache.place("apr-landscapes.png"), landscapes, WEIGHT_AXIS, "direction 1", "direction 2")
    shown = [name for name in networks if name != "naive" and "steps" not in name]
    around = {name: surfaces.image_surface(networks[name], clean[:1], LEVEL_AXIS) for name in shown}
    plot_surfaces(cache.place("apr-surfaces.png"), around, LEVEL_AXIS, "levels uphill", "levels at random")
    training = {name: _training_curve(folders[name]) for name in ("naive", *attacks)}
    climbs = {name: surfaces.attack_curve(network, clean, eps, 60) for name, network in networks.items()}
    plot_curves(cache.place("apr-curves.png"), {"training": training, "attack": climbs}, "step", "error", log=True)

    model, few = load_model(WATCHED, cache.device), photos[:: max(1, len(photos) // 4)]
    stages = {"clean": few, **{name: [attack(pixels, eps) for pixels in few] for name, attack in attacks.items()}}
    rows = stages | {f"{name}: Grad-CAM": [with_attention(model, p) for p in each] for name, each in stages.items()}
    plot_images(cache.place("apr-grad-cam.jpg"), rows)

    header = ["surrogate", "restoration error", "after 2 attack steps", "after 59", "mean over the plane of weights"]
    body = [
        [
            name,
            *(f"{curve[step]:.4f}" for step in (0, 2, 59)),
            f"{np.mean(landscapes[name]):.4f}" if name in attacks else "-",
        ]
        for name, curve in climbs.items()
    ]
    return Table(f"Mean squared errors on {len(photos)} training images", [header, *body])


def _training_curve(run: Path) -> dict[int, float]:
    rows = map(json.loads, (run / metrics.NAME).read_text(encoding="utf-8").splitlines())
    return {row["step"]: row["losses"]["clean"] for row in rows}
