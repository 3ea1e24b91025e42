"""The attacks that a purifier learns to undo."""

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from feint.attacks.gradient.sign_ascent import gradient_of, sign_ascent
from feint.models.torch_model import TorchModel
from feint.training.engine.settings import Probability, Settings
from feint.training.generator.enhance import chance, uniform


class Member(Settings):
    """One attack of the pool: a method with its options, or a folder that any tool made from the training photos."""

    method: str = "generator"  # as for feint attack
    generator: str | None = None  # as for feint attack
    models: list[str] | None = None  # as for feint attack
    steps: PositiveInt | None = None  # as for feint attack
    refine: PositiveInt | None = None  # as for feint attack
    targeted: bool = False  # aim at random classes
    photos: PositiveInt | None = None  # attack this many once, and not each image afresh
    folder: str | None = None  # in place of a method: up to 2,000 attacked photos, under their names
    share: PositiveFloat = 1.0  # how often it is drawn


class Purify(Settings):
    pool: list[Member] = []  # the attacks to undo
    fresh: NonNegativeFloat = 1.0  # the share, beside the pool's, of sign steps against the ensemble's features
    steps: PositiveInt = 1  # of that attack
    smooth: Probability = 0.6  # how often its gradient is blurred, to stand in for attacks built to transfer
    clean: Probability = 0.15  # images left as they are, so that it learns to leave them

    def attack(self, model: TorchModel, clean: Tensor, eps: Tensor) -> Tensor:
        """Sign steps from a random start, which drive the model's last features away from the clean ones."""
        eps = eps.view(-1, 1, 1, 1) / 255 * ~chance(clean, self.clean)
        with torch.no_grad():
            reference = model(clean).features
        change = eps * uniform(clean, 0.1, 0.5) * torch.randn_like(clean).sign()
        distance = gradient_of(lambda images: (model(images).features - reference).abs())

        def smoothed(images: Tensor) -> Tensor:
            gradient = distance(images)
            for window in (3, 5, 7):
                blurred = F.avg_pool2d(gradient.contiguous(), window, 1, window // 2)
                gradient = torch.where(chance(clean, self.smooth ** (window // 2)), blurred, gradient)
            return gradient

        return sign_ascent(smoothed, clean, eps, [1.25 * eps / self.steps] * self.steps, start=clean + change)
