"""Algorithm 1: training a surrogate to restore transformed and attacked images."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from feint.attacks.gradient.sign_ascent import gradient_of, sign_ascent
from feint.core.torch_runtime import autocast, channels_last
from feint.models.autoencoder import Autoencoder, squared_error
from feint.models.tensors import to_unit
from feint.training.engine.dataset import ImageDataset
from feint.training.engine.optimizer import Adam
from feint.training.engine.trainer import Trainer, Validation
from feint.training.generator.enhance import chance

from .recipe import Adversary, SurrogateRecipe


def rotate(images: Tensor) -> Tensor:
    """By 0°, 90°, 180° or 270°."""
    images = torch.where(chance(images, 0.5), images.rot90(1, (2, 3)), images)
    return torch.where(chance(images, 0.5), images.flip(2, 3), images)


def jigsaw(images: Tensor) -> Tensor:
    """Two coins swap top with bottom and left with right."""
    for axis in (2, 3):
        images = torch.where(chance(images, 0.5), images.roll(images.shape[axis] // 2, axis), images)
    return images


TRANSFORMS: dict[str, Callable[[Tensor], Tensor]] = {"rotation": rotate, "jigsaw": jigsaw}


def transform(images: Tensor, mode: str) -> Tensor:
    """The paper's T, drawn for each image. A prototypical surrogate sees only mirror images, as the authors' do."""
    turned = images.flip(3) if mode == "prototypical" else TRANSFORMS.get(mode, torch.clone)(images)
    return turned.contiguous(memory_format=torch.channels_last)


def draw_prototypes(photos: ImageDataset, recipe: SurrogateRecipe) -> Tensor:
    """A photo of each class for each decoder. Every photo serves once before any serves again, with new partners."""
    classes, count = len(photos.strata), min(recipe.surrogate.decoders, max(map(len, photos.strata)))
    drawn = next(photos.batches(range(1), classes * count, recipe.seed + 1))  # batches take the classes in turn
    small = F.interpolate(to_unit(drawn), recipe.surrogate.side // 4, mode="nearest").unflatten(0, (count, classes))
    decoder, label = torch.arange(recipe.surrogate.decoders), torch.arange(classes)[:, None]
    return small[(decoder + label * (decoder // count)) % count, label].contiguous()


class SurrogateTrainer(Trainer):
    recipe: SurrogateRecipe
    network: Autoencoder

    def __init__(self, recipe: SurrogateRecipe, photos: ImageDataset, dtype: torch.dtype) -> None:
        self.recipe, self.device, self.dtype = recipe, photos.device, dtype
        self.classes = len(photos.strata)
        torch.manual_seed(recipe.seed)
        self.network = recipe.surrogate.build(self.classes)
        channels_last(self.network.encoder, self.device)
        channels_last(self.network.decoder, self.device)
        if self.network.prototypes is not None:
            self.network.prototypes = draw_prototypes(photos, recipe)
        self.parts = {"network": self.network, "optimizer": Adam(self.network)}
        self.provenance = {}

    def backpropagate(self, step: int, batch: Tensor, places: range) -> dict[str, Tensor]:
        clean = to_unit(batch)
        targets = self.network.targets(clean, torch.tensor(places, device=self.device) % self.classes)
        losses = self.losses(transform(clean, self.recipe.surrogate.mode), targets)
        # Equation 5: L_out + λ L_feature.
        weights = {"feature": self.recipe.adversary.feature_weight} if self.recipe.adversary else {}
        torch.stack([weights.get(name, 1) * loss for name, loss in losses.items()]).sum().backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def losses(self, images: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """Of images that are already transformed."""
        adversarial = self.adversarial(images, targets, self.recipe.adversary) if self.recipe.adversary else None
        restored, features = self._forward(images)
        losses = {"clean": squared_error(restored, targets).mean()}
        if adversarial is not None:
            restored, attacked_features = self._forward(adversarial)
            # Equation 3 is "clean" + "adversarial", and equation 4 is "feature".
            losses["adversarial"] = squared_error(restored, targets).mean()
            losses["feature"] = squared_error(attacked_features, features).mean()
        return losses

    # Equations 1 and 2: sign steps up the error of the restoration.
    def adversarial(self, images: Tensor, targets: Tensor, adversary: Adversary) -> Tensor:
        eps = adversary.eps / 255
        step = eps if adversary.steps == 1 else 2 * eps / adversary.steps
        self.network.eval()
        gradient = gradient_of(lambda x: squared_error(self._forward(x)[0], targets))
        found = sign_ascent(gradient, images, eps, [step] * adversary.steps)
        self.network.train()
        return found

    def _forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        with autocast(self.device, self.dtype):
            restored, features = self.network(images)
        return restored, features

    @torch.no_grad()
    def validate(self, batch: Tensor) -> Validation:
        images = transform(to_unit(batch), self.recipe.surrogate.mode)
        restored = F.interpolate(self._forward(images)[0][:, 0], images.shape[2:])
        return Validation({}, [to_unit(batch), images, restored])
