"""Training each class's tile to raise that class's logit above the others."""

import torch
from torch import Tensor

from feint.core.errors import FeintError, cause
from feint.data.images import SIDE
from feint.data.labels import class_indices
from feint.models.classifier import check_same_classes
from feint.models.soft_gradients import soften, soften_relus
from feint.models.tensors import to_unit
from feint.models.torch_model import TorchModel
from feint.training.engine.checkpoint import Checkpoint
from feint.training.engine.dataset import ImageDataset, epoch_order
from feint.training.engine.parent import Parent
from feint.training.engine.trainer import Trainer, Validation
from feint.training.engine.user_components import UserComponents
from feint.training.export.importing import StoredGraph
from feint.training.generator.enhance import sample
from feint.training.generator.ensemble import spread_turns
from feint.training.generator.pixels import moved

from .recipe import TargetedRecipe
from .tiles import Tiles, TileSteps


class TargetedTrainer(Trainer):
    recipe: TargetedRecipe
    network: Tiles

    def __init__(self, recipe: TargetedRecipe, photos: ImageDataset, dtype: torch.dtype, own: UserComponents) -> None:
        sources, self.recipe, self.device = recipe.ensemble.models, recipe, photos.device
        self.models, self.provenance = own.load_sources(
            [source.name for source in sources], recipe.ensemble.size, self.device, dtype
        )
        info, *others = (model.info for model in self.models)
        check_same_classes([info, *others])
        named = class_indices(recipe.targets, len(recipe.targets), info, "target")
        self.targets = sorted(set(named)) or list(range(info.classes))
        self.crops = [self._crop_for(model) for model in self.models]
        for model in self.models:
            if recipe.ensemble.soft_gradients:
                soften(model)
            elif recipe.ensemble.soft_relu:
                soften_relus(model, recipe.ensemble.soft_relu)
        self.turns = spread_turns([source.turns for source in sources])
        torch.manual_seed(recipe.seed)
        self.network = Tiles(recipe.tiles, self.targets).to(self.device)
        self.parts = {"network": self.network, "optimizer": TileSteps(self.network, recipe.optimizer.weight_decay)}
        self.provenance |= {"classes": info.classes, "class_names": info.aliases, "targets": self.targets}

    @torch.no_grad()
    def start_from(self, parent: Parent, photos: ImageDataset) -> None:
        """Classes that the parent has no tile for start from nothing."""
        known, shape = parent.card["targets"], self.network.tiles.shape[1:]
        if parent.card["classes"] != self.provenance["classes"]:
            raise FeintError(f"{parent.name} aims at another model's classes, so its tiles are of no use here")
        if isinstance(parent.weights, Checkpoint):
            tiles = parent.weights.parts["network"]["tiles"]
        else:
            tiles = StoredGraph(parent.weights).tensor((len(known), *shape))
        for row, target in enumerate(self.targets):
            if target in known:
                self.network.tiles[row] = tiles[known.index(target)]

    def _crop_for(self, model: TorchModel) -> int:
        """Only a hub's convolutional networks are known to take any size."""
        crop = self.recipe.backdrop.crop
        if not model.any_size:
            return SIDE
        try:
            model.on_fitted(torch.zeros(1, 3, crop, crop, device=self.device))
        except (AssertionError, RuntimeError) as error:
            raise FeintError(f"{model.name} cannot take {crop} px ({cause(error)}); raise backdrop.crop") from error
        return crop

    def backpropagate(self, step: int, batch: Tensor, places: range) -> dict[str, Tensor]:
        index = self.turns[step % len(self.turns)]
        model, crop, targets = self.models[index], self.crops[index], self._targets_at(places)
        top, left = torch.randint(SIDE - crop + 1, (2,)).tolist()
        photos = to_unit(batch[:, top : top + crop, left : left + crop]).contiguous()
        images = self._apply(photos.mean((2, 3), keepdim=True).lerp(photos, self.recipe.backdrop.contrast), targets)
        images = sample(images, self.recipe.warp.grid(images))
        logits = (model(images) if crop == SIDE else model.on_fitted(images)).logits
        assert logits is not None
        # Cross-entropy would spend most of its gradient on the backdrop's own class. A few logits can all rise at once.
        loss = logits.mean() - logits.gather(1, targets[:, None]).mean()
        loss.backward()
        return {self.recipe.ensemble.models[index].name: loss.detach()}

    def _targets_at(self, places: range) -> Tensor:
        """Every class once in each round, in a new order."""
        rounds = (divmod(place, len(self.targets)) for place in places)
        rows = (epoch_order(len(self.targets), self.recipe.seed + 1, turn)[place] for turn, place in rounds)
        return torch.tensor([self.targets[row] for row in rows], device=self.device)

    def _apply(self, images: Tensor, targets: Tensor) -> Tensor:
        eps = images.new_full((len(images),), self.recipe.eps)
        return moved(images, self.network(images, eps, targets), eps)

    @torch.no_grad()
    def validate(self, batch: Tensor) -> Validation:
        """On whole photos. An image counts as fooled if it is given its target."""
        clean, targets = to_unit(batch), self._targets_at(range(len(batch)))
        images = (255 * self._apply(clean, targets)).round() / 255
        sources = zip(self.recipe.ensemble.models, self.models, strict=True)
        hits = {source.name: (model.answers(images) == targets).float().mean().item() for source, model in sources}
        return Validation.of_change(hits, clean, images, self.recipe.eps)
