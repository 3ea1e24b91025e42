"""Time a round of the default recipe's steps beside a plain float32 loop over the same networks and losses.

python -m feint.benchmarks.training_speed IMAGES > training-speed.json
"""

import json
import sys
from pathlib import Path

import timm
import torch

from feint.models.torch_model import TorchModel
from feint.submission.images import find_images
from feint.training.hardware import choose_device, describe, fastest_dtype
from feint.training.photos import Photos, augment
from feint.training.recipe import Recipe, load_recipe
from feint.training.supplied import Supplied
from feint.training.team import Team
from feint.training.trainer import Trainer

from .timing import facts, side_by_side


class PlainTrainer(Trainer):
    """In float32, with the sources as timm builds them, PyTorch's default memory layout, and Adam."""

    def __init__(self, recipe: Recipe, photos: Photos) -> None:
        super().__init__(recipe, photos, torch.float32, Supplied())
        for source, model in zip(recipe.ensemble.models, self.ensemble.models, strict=True):
            if "/" not in source.name:
                model.network = timm.create_model(source.name, pretrained=True).eval().requires_grad_(False)
                model.watch(source.layers)
            model.to(self.device).to(memory_format=torch.contiguous_format)
            model.origin = "module"  # so that its input gets the default layout too
        self.network.to(memory_format=torch.contiguous_format)
        self.adam = torch.optim.Adam(self.network.parameters())

    def plain_step(self, model: TorchModel, batch: torch.Tensor) -> None:
        clean = augment(batch).contiguous()
        self.adam.zero_grad()
        self.ensemble.loss(model, *self._perturb(clean, clean, clean.new_full((len(clean),), 16))).backward()
        self.adam.step()


def main(images: Path, repeats: int = 3) -> None:
    place = choose_device("auto")
    size, dtype = 48 if place.type == "cuda" else 8, fastest_dtype(place)
    recipe = load_recipe("default", [f"batch_size={size}"])
    assert isinstance(recipe, Recipe)
    photos = Photos(images, place, find_images(images)[:size])
    photos.prepare()
    batch = next(photos.batches(range(1), size, seed=0))
    ours, plain = Trainer(recipe, photos, dtype, Supplied()), PlainTrainer(recipe, photos)

    def our_round() -> float:
        for step in range(len(ours.rounds)):
            ours.step(step, batch, Team(place))
        return ours.network.pattern.sum().item()  # waits for a GPU

    def plain_round() -> float:
        for (member,) in plain.rounds:
            plain.plain_step(plain.ensemble.models[member], batch)
        return plain.network.pattern.sum().item()

    for _ in range(2 * (place.type == "cuda")):  # until its graphs are recorded
        our_round()
    seconds = {name: total / len(ours.rounds) for name, total in side_by_side(our_round, plain_round, repeats).items()}
    found = {"device": describe(place, dtype), "batch_size": size, "seconds": {"training step": seconds}}
    print(json.dumps(facts() | found, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
