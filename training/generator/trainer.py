"""Training a generator or a purifier against an ensemble."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from feint.core.cuda_graph import CudaGraph
from feint.core.errors import FeintError
from feint.core.torch_runtime import autocast, channels_last
from feint.models.network_file import Provenance
from feint.models.tensors import to_unit
from feint.training.engine.checkpoint import Checkpoint
from feint.training.engine.dataset import ImageDataset, augment
from feint.training.engine.optimizer import MuonAndAdam, Opponent
from feint.training.engine.parent import Parent, sources_of
from feint.training.engine.trainer import Trainer, Validation
from feint.training.engine.user_components import UserComponents
from feint.training.export.importing import load_exported
from feint.training.purifier.pool import Pool
from feint.training.recipes.reading import Recipe

from .enhance import Filter
from .ensemble import Ensemble
from .network import Network
from .pixels import moved

VALIDATED_AT_ONCE = 4
SETTLING = 32  # photos from which the batch norms of an exported network are set


class GeneratorTrainer(Trainer):
    recipe: Recipe
    network: Network

    def __init__(self, recipe: Recipe, photos: ImageDataset, dtype: torch.dtype, own: UserComponents) -> None:
        terms = recipe.losses.terms(own.losses)
        device, names = photos.device, [source.name for source in recipe.ensemble.models]
        self.recipe, self.device, self.dtype = recipe, device, dtype
        models, self.provenance = own.load_sources(names, recipe.ensemble.size, device, dtype)
        self.parts = {}
        self.filter = self._load_filter(recipe.enhance.filter) if recipe.enhance.filter else None
        self.ensemble = Ensemble(recipe.ensemble, terms, models, photos)
        torch.manual_seed(recipe.seed)
        self.network = channels_last(Network(recipe.network, recipe.eps), device)
        if recipe.purify:
            self.network.start_idle()
        self.parts |= {"network": self.network, "optimizer": MuonAndAdam(self.network, recipe.optimizer)}
        self.pool = None
        if recipe.purify and recipe.purify.pool:
            self.pool = Pool(recipe.purify.pool, photos, recipe.eps, recipe.seed)
            self.provenance |= sources_of(self.provenance, *(cast(Provenance, stamp) for stamp in self.pool.stamps))
            self.provenance["pool"] = [{k: s[k] for k in ("attack", "sha256") if k in s} for s in self.pool.stamps]
        self.budgets = torch.tensor(recipe.eps, dtype=torch.float32, device=device)
        self._augment = augment
        self.rounds = recipe.ensemble.rounds()
        self.passes: dict[tuple[int, ...], Callable[[Tensor], Tensor]] = {
            members: partial(self._backpropagate, members) for members in self.rounds
        }
        users_code = own.losses or self.pool or any(model.own for model in models)
        if device.type == "cuda" and not users_code:  # it may wait for the GPU
            pool = torch.cuda.graph_pool_handle()
            self.passes = {members: CudaGraph(function, pool) for members, function in self.passes.items()}

    def _load_filter(self, settings: Filter) -> Network:
        trained = Checkpoint.load(Path(settings.run))
        if not (isinstance(trained.recipe, Recipe) and trained.recipe.purify):
            raise FeintError(f"{settings.run} is no filter; train one with: feint train filter")
        network = channels_last(trained.load_network(), self.device).requires_grad_(settings.train)
        self.parts["filter"] = network
        if settings.train:
            self.parts["filter_optimizer"] = Opponent(network, self.recipe.optimizer, settings.pace)
        self.provenance |= sources_of(self.provenance, trained.card())  # they reach the generator through it
        return network

    def start_from(self, parent: Parent, photos: ImageDataset) -> None:
        if isinstance(parent.weights, Checkpoint):
            parent.weights.restore({"network": self.network})
            return
        images = augment(next(photos.batches(range(1), SETTLING, self.recipe.seed)))
        try:
            load_exported(
                self.network, parent.weights, images, self.budgets[torch.arange(SETTLING) % len(self.budgets)]
            )
        except (IndexError, RuntimeError, StopIteration, ValueError) as error:
            raise FeintError(f"{parent.weights} is not as feint exported it, so its weights cannot be read") from error

    def compile(self) -> None:
        torch._dynamo.config.recompile_limit = 64  # each model is one more version of the loss
        self._augment = torch.compile(augment, dynamic=False)
        self._perturb = torch.compile(self._perturb, dynamic=False)  # type: ignore[method-assign]
        self.ensemble.loss = torch.compile(self.ensemble.loss, dynamic=False)  # type: ignore[method-assign]

    def backpropagate(self, step: int, batch: Tensor, places: range) -> dict[str, Tensor]:
        members = self.rounds[step % len(self.rounds)]
        losses = self.passes[members](batch)
        return {self.recipe.ensemble.models[index].name: loss for index, loss in zip(members, losses, strict=True)}

    def _backpropagate(self, members: tuple[int, ...], batch: Tensor) -> Tensor:
        clean = self._augment(batch)
        eps = self.budgets[torch.randint(len(self.budgets), (len(clean),), device=self.device)]
        clean, adversarial = self._perturb(*self._inputs(members[0], clean, eps))
        gradient, losses = self.ensemble.gradient(members, clean, adversarial)
        adversarial.backward(gradient)
        return losses

    def _inputs(self, member: int, clean: Tensor, eps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The clean images, the network's input, and its eps. A purifier is not told the attack's budget."""
        if not (purify := self.recipe.purify):
            return clean, clean, eps
        model, reach = self.ensemble.models[member], torch.full_like(eps, max(self.recipe.eps))
        if not self.pool:
            return clean, purify.attack(model, clean, eps), reach
        shares = torch.tensor([*(each.share for each in purify.pool), purify.fresh])
        pairs = []
        for image, budget, drawn in zip(clean, eps, torch.multinomial(shares, len(clean), True).tolist(), strict=True):
            if drawn == len(purify.pool):
                pairs.append((image, purify.attack(model, image[None], budget)[0]))
            else:
                pairs.append(
                    (image, image) if torch.rand(()) < purify.clean else self.pool.draws[drawn](image, int(budget))
                )
        targets, attacked = map(torch.stack, zip(*pairs, strict=True))
        return targets, attacked, reach

    def _perturb(self, clean: Tensor, images: Tensor, eps: Tensor) -> tuple[Tensor, Tensor]:
        """What the models see of the clean images, and of `images` after the network has changed them."""
        return self.recipe.enhance(clean, self._apply(self.network, images, eps), self._filtered)

    def _filtered(self, images: Tensor) -> Tensor:
        assert self.filter is not None
        return self._apply(self.filter, images, images.new_full((len(images),), self.filter.eps_range[1]))

    def _apply(self, network: Network, images: Tensor, eps: Tensor) -> Tensor:
        with autocast(self.device, self.dtype):
            direction = network(images, eps)
        return moved(images, direction, eps)

    def validate(self, batch: Tensor) -> Validation:
        """At the largest eps, rounded to levels, and without robust-enhance."""
        stages = []
        for images in to_unit(batch).split(VALIDATED_AT_ONCE):
            clean, inputs, eps = self._inputs(0, images, images.new_full((len(images),), max(self.recipe.eps)))
            with torch.no_grad():
                stages.append((clean, inputs, (255 * self._apply(self.network, inputs, eps)).round() / 255))
        clean, inputs, outputs = map(torch.cat, zip(*stages, strict=True))
        return Validation.of_change(self.ensemble.fooled(clean, outputs), inputs, outputs, max(self.recipe.eps))
