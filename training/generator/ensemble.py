"""The frozen models that a generator trains against."""

import logging
from collections.abc import Mapping, Sequence
from typing import Annotated, Self

import torch
from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from feint.core.errors import FeintError
from feint.models.soft_gradients import soften
from feint.models.torch_model import TorchModel
from feint.training.engine.dataset import ImageDataset
from feint.training.engine.settings import Settings

from .losses import LogitLoss, Loss, Own, distance
from .prototypes import fit_prototypes

log = logging.getLogger(__name__)


class Source(Settings):
    name: str  # a hub name, a weights file, or apr:RUN
    weight: PositiveFloat = 1.0  # of its loss in equation 5
    layers: list[str] = []  # for the mid-layer loss
    classes_from: str | None = None  # an earlier member, whose classes this one learns from the photos
    turns: PositiveInt = 1  # steps in each round, when the models take turns


class EnsembleSettings(Settings):
    models: Annotated[list[Source], Field(min_length=1)]  # the source models
    size: PositiveInt | None = None  # hub models see the whole image at this size, in place of their own crop
    soft_gradients: bool = False  # smoother gradients, as refinement takes
    gamma: float | None = None  # the floor under each image's loss on each model (equation 6)
    take_turns: bool = False  # one model in each step, in place of the sum over all

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        earlier: list[str] = []
        for source in self.models:
            if source.name in earlier:
                raise ValueError(f"{source.name} is listed twice; raise its weight or turns instead")
            if source.classes_from not in (None, *earlier):
                raise ValueError(f"classes_from must name a model listed earlier, not '{source.classes_from}'")
            earlier.append(source.name)
        return self

    def rounds(self) -> list[tuple[int, ...]]:
        """Which models each step uses. The list repeats."""
        if not self.take_turns:
            return [tuple(range(len(self.models)))]
        return [(index,) for index in spread_turns([source.turns for source in self.models])]


def spread_turns(turns: Sequence[int]) -> list[int]:
    """One round of indices, with each one's turns evenly spread."""
    places = [((turn + 0.5) / count, index) for index, count in enumerate(turns) for turn in range(count)]
    return [index for _, index in sorted(places)]


class Ensemble:
    def __init__(
        self, settings: EnsembleSettings, losses: Mapping[str, Loss], models: list[TorchModel], photos: ImageDataset
    ) -> None:
        self.settings, self.losses, self.models = settings, losses, models
        by_name = {source.name: model for source, model in zip(settings.models, models, strict=True)}
        unused = set(losses)
        for source, model in zip(settings.models, self.models, strict=True):
            if settings.soft_gradients:
                soften(model)
            model.watch(source.layers)
            if source.classes_from:
                model.head = fit_prototypes(model, by_name[source.classes_from], photos)
            unused -= _usable_losses(model, losses)
        for name in sorted(unused):
            log.warning("the %s loss applies to none of the models, so it does nothing", name)

    def loss(self, model: TorchModel, clean: Tensor, adversarial: Tensor) -> Tensor:
        if self.losses.keys() == {"pixel"}:  # it needs no model
            return self.losses["pixel"].weight * distance(clean, adversarial).mean()
        with torch.no_grad():
            reference = model(clean)
        outputs, bundled, own = model(adversarial), clean.new_zeros(len(clean)), clean.new_zeros(len(clean))
        for term in self.losses.values():
            if isinstance(term, Own):  # it may have any scale, so γ would switch it off
                own = own + term.weight * term(reference, outputs)
            elif term.applies_to(reference):
                bundled = bundled + term.weight * term(reference, outputs)
        # Equation 6: max(γ, l), for each image and model.
        return (own + (bundled if self.settings.gamma is None else bundled.clamp(min=self.settings.gamma))).mean()

    def gradient(self, members: tuple[int, ...], clean: Tensor, adversarial: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 5's gradient with respect to `adversarial`, and each member's loss.

        Each model is back-propagated alone, so that only one model's activations are in memory.
        """
        adversarial = adversarial.detach().requires_grad_()
        values = []
        for index in members:
            loss = self.loss(self.models[index], clean, adversarial)
            (self.settings.models[index].weight * loss).backward()
            values.append(loss.detach())
        assert adversarial.grad is not None
        return adversarial.grad, torch.stack(values)

    def fooled(self, clean: Tensor, adversarial: Tensor) -> dict[str, float]:
        """The fooling rate of each member that has classes."""
        return {
            source.name: (model.answers(clean) != model.answers(adversarial)).float().mean().item()
            for source, model in zip(self.settings.models, self.models, strict=True)
            if model.probe().logits is not None
        }


def _usable_losses(model: TorchModel, losses: Mapping[str, Loss]) -> set[str]:
    outputs = model.probe()
    usable = {name: loss for name, loss in losses.items() if loss.applies_to(outputs)}
    if not usable:
        raise FeintError(f"no loss in the recipe applies to {model.name}: give it layers or classes_from")
    classes = 0 if outputs.logits is None else outputs.logits.shape[1]
    for name, loss in usable.items():
        if isinstance(loss, LogitLoss) and loss.classes_needed() > classes:
            raise FeintError(
                f"{model.name} has no class {loss.classes_needed() - 1}; set losses.{name}.label below {classes}"
            )
        if isinstance(loss, Own):
            loss.rehearse(model)
    return set(usable)
