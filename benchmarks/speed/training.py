"""Time a round of the default recipe's steps beside a plain float32 loop over the same networks and losses."""

from pathlib import Path
from statistics import median
from timeit import timeit
from typing import Any

import timm
import torch

from feint.core.torch_runtime import choose_device, describe, fastest_dtype
from feint.data.images import find_images
from feint.models.torch_model import TorchModel
from feint.training.engine.dataset import ImageDataset, augment
from feint.training.engine.distributed import ProcessGroup
from feint.training.engine.user_components import UserComponents
from feint.training.generator.trainer import GeneratorTrainer
from feint.training.recipes.reading import Recipe, load_recipe


class PlainTrainer(GeneratorTrainer):
    """In float32, with the sources as timm builds them, PyTorch's default memory layout, and Adam."""

    def __init__(self, recipe: Recipe, photos: ImageDataset) -> None:
        super().__init__(recipe, photos, torch.float32, UserComponents())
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


def measure(images: Path, repeats: int = 1) -> dict[str, Any]:
    place = choose_device("auto")
    size, dtype = 48 if place.type == "cuda" else 8, fastest_dtype(place)
    recipe = load_recipe("default", [f"batch_size={size}"])
    assert isinstance(recipe, Recipe)
    photos = ImageDataset(images, place, find_images(images)[:size])
    photos.prepare()
    batch = next(photos.batches(range(1), size, seed=0))
    ours, plain = GeneratorTrainer(recipe, photos, dtype, UserComponents()), PlainTrainer(recipe, photos)

    def our_round() -> float:
        for step in range(len(ours.rounds)):
            ours.step(step, batch, ProcessGroup(place))
        return ours.network.pattern.sum().item()  # waits for a GPU

    def plain_round() -> float:
        for (member,) in plain.rounds:
            plain.plain_step(plain.ensemble.models[member], batch)
        return plain.network.pattern.sum().item()

    for _ in range(2 * (place.type == "cuda")):  # until its graphs are recorded
        our_round()
    # They take turns, so that both meet the same load, and the first turn only warms up.
    turns = [(timeit(our_round, number=1), timeit(plain_round, number=1)) for _ in range(repeats + 1)][1:]
    seconds = [median(times) / len(ours.rounds) for times in zip(*turns, strict=True)]
    return {"device": describe(place, dtype), "batch_size": size, "feint": seconds[0], "plain": seconds[1]}
