"""One training step."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .cuda_graph import Replayed
from .ensemble import Ensemble
from .model import Model
from .network import Network
from .optimizer import Optimizer
from .photos import Photos, augment
from .recipe import Recipe


class Trainer:
    def __init__(self, recipe: Recipe, models: list[Model], photos: Photos, dtype: torch.dtype) -> None:
        device = photos.device
        self.recipe, self.device, self.dtype = recipe, device, dtype
        self.ensemble = Ensemble(recipe.ensemble, recipe.losses, models, photos)
        torch.manual_seed(recipe.seed)
        self.network = Network(recipe.network, recipe.eps).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if recipe.purify:
            self.network.start_idle()
        self.optimizer = Optimizer(self.network, recipe.optimizer)
        self.budgets = torch.tensor(recipe.eps, dtype=torch.float32, device=device)
        self._augment = augment
        self.rounds = recipe.ensemble.rounds()
        self.passes: dict[tuple[int, ...], Callable[[Tensor], Tensor]] = {
            members: partial(self._backpropagate, members) for members in self.rounds
        }
        if device.type == "cuda" and not any(model.own for model in models):  # their code may wait for the GPU
            pool = torch.cuda.graph_pool_handle()
            self.passes = {members: Replayed(function, pool) for members, function in self.passes.items()}

    def compile(self) -> None:
        """Fuse the kernels. It takes minutes, so it pays on long runs only."""
        torch._dynamo.config.recompile_limit = 64  # each model is one more version of the loss
        self._augment = torch.compile(augment, dynamic=False)
        self._perturb = torch.compile(self._perturb, dynamic=False)  # type: ignore[method-assign]
        self.ensemble.loss = torch.compile(self.ensemble.loss, dynamic=False)  # type: ignore[method-assign]

    def step(self, step: int, batch: Tensor) -> dict[str, Tensor]:
        """Learn from one uint8 batch, and return the loss of each model that took part."""
        torch.manual_seed(self.recipe.seed * 1_000_003 + step)  # so that a resumed run draws the same numbers
        members = self.rounds[step % len(self.rounds)]
        losses = self.passes[members](batch)
        self.optimizer.step(self.recipe.optimizer.rate(step, self.recipe.steps))
        return {self.recipe.ensemble.models[index].name: loss for index, loss in zip(members, losses, strict=True)}

    def _perturb(self, clean: Tensor, images: Tensor, eps: Tensor) -> tuple[Tensor, Tensor]:
        """What the models see of the clean images, and of `images` after the network has changed them."""
        halved = self.dtype == torch.bfloat16
        with torch.autocast(self.device.type, torch.bfloat16, halved, cache_enabled=False):
            direction = self.network(images, eps)
        return self.recipe.enhance(clean, (images + direction * eps.view(-1, 1, 1, 1) / 255).clamp(0, 1))

    def _backpropagate(self, members: tuple[int, ...], batch: Tensor) -> Tensor:
        images = clean = self._augment(batch)
        eps = self.budgets[torch.randint(len(self.budgets), (len(clean),), device=self.device)]
        if self.recipe.purify:
            images = self.recipe.purify.attack(self.ensemble.models[members[0]], clean, eps)
            eps = torch.full_like(eps, max(self.recipe.eps))  # a defender is not told the attack's budget
        clean, adversarial = self._perturb(clean, images, eps)
        gradient, losses = self.ensemble.gradient(members, clean, adversarial)
        adversarial.backward(gradient)
        return losses
