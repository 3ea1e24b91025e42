"""Time APR's training step and attack beside plain float32 loops over the same network, at the paper's size.

python -m feint.benchmarks.apr_speed IMAGES > apr-speed.json
"""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.nn.functional as F
from torch import Tensor

from feint.models.tensors import to_unit
from feint.submission.attack import Example
from feint.submission.images import find_images, resize
from feint.training.apr.attack import SurrogateAttack
from feint.training.apr.autoencoder import Autoencoder
from feint.training.apr.recipe import SurrogateRecipe
from feint.training.apr.restoration import Restoration, rotate
from feint.training.checkpoint import Checkpoint
from feint.training.hardware import choose_device, describe, fastest_dtype
from feint.training.photos import Photos
from feint.training.recipe import load_recipe
from feint.training.team import Team

from .timing import facts, side_by_side

EPS = 25


def plain_step(network: Autoencoder, optimizer: torch.optim.Optimizer, clean: Tensor) -> None:
    images, target = rotate(clean).contiguous().requires_grad_(), clean[:, None]
    (gradient,) = torch.autograd.grad(F.mse_loss(network.eval()(images)[0], target), images)
    adversarial = (images + 2 / 255 * gradient.sign()).clamp(0, 1).detach()
    (restored, features), (repaired, attacked) = network.train()(images.detach()), network(adversarial)
    optimizer.zero_grad()
    (F.mse_loss(restored, target) + F.mse_loss(repaired, target) + F.mse_loss(features, attacked)).backward()
    optimizer.step()


def plain_attack(network: Autoencoder, clean: Tensor, steps: int) -> Tensor:
    images, displacement = clean, None
    for step in range(steps):
        if step == steps - steps // 3:
            with torch.no_grad():
                images, displacement = clean, network(images)[1] - network(clean)[1]
        restored, features = network(images := images.detach().requires_grad_())
        loss = F.mse_loss(restored, clean[:, None]) if displacement is None else (features * displacement).sum()
        images = images + torch.autograd.grad(loss, images)[0].sign() / 255
        images = images.clamp(clean - EPS / 255, clean + EPS / 255).clamp(0, 1)
    return images.cpu()


def main(images: Path, batch_size: int = 4, steps: int = 12, repeats: int = 3) -> None:
    """Each attack takes STEPS steps in place of 300, split alike between the two stages."""
    place, recipe = choose_device("cpu"), load_recipe("apr-rotation", [f"batch_size={batch_size}"])
    assert isinstance(recipe, SurrogateRecipe)
    dtype, side = fastest_dtype(place), recipe.surrogate.side
    photos = Photos(images, place, find_images(images)[:batch_size], partial(resize, width=side, height=side))
    batch = next(photos.batches(range(1), batch_size, seed=0))
    clean = to_unit(batch).contiguous()
    learner, trained, frozen = Restoration(recipe, photos, dtype), *(Autoencoder(recipe.surrogate) for _ in range(2))
    optimizer = torch.optim.Adam(trained.to(place).parameters())
    frozen.to(place).eval().requires_grad_(False)
    with TemporaryDirectory() as run:
        Checkpoint(recipe, recipe.steps, {}, {"network": frozen.state_dict()}).save(Path(run))
        attack = SurrogateAttack(Path(run), steps, place, dtype)
        jobs: dict[str, tuple[partial, partial]] = {
            "training step": (
                partial(learner.step, 0, batch, Team(place)),
                partial(plain_step, trained, optimizer, clean),
            ),
            "attack": (
                partial(attack.perturb, [*map(Example, batch.cpu().numpy())], EPS),
                partial(plain_attack, frozen, clean, steps),
            ),
        }
        times = {name: side_by_side(*pair, repeats) for name, pair in jobs.items()}
    found = {"device": describe(place, dtype), "batch_size": batch_size, "attack_steps": steps, "seconds": times}
    print(json.dumps(facts() | found, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
