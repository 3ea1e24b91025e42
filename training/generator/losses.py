"""Losses. Each compares a model's outputs on clean and adversarial images, and gives one value an image."""

import traceback
from collections.abc import Callable, Mapping

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor

from feint.attacks.gradient.model_attack import log_odds
from feint.core.errors import FeintError, cause
from feint.data.classes import BRAIN_CORAL
from feint.data.images import SIDE
from feint.models.torch_model import Outputs, TorchModel
from feint.training.engine.settings import Settings

LossFunction = Callable[[Outputs, Outputs], Tensor]


def distance(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).abs().flatten(1).mean(1)


class Loss(Settings):
    weight: NonNegativeFloat = 1.0  # in the sum of the losses

    def applies_to(self, outputs: Outputs) -> bool:
        return True

    def __call__(self, clean: Outputs, adversarial: Outputs) -> Tensor:
        raise NotImplementedError


class LogitLoss(Loss):
    """A loss for models with classes."""

    def applies_to(self, outputs: Outputs) -> bool:
        return outputs.logits is not None

    def __call__(self, clean: Outputs, adversarial: Outputs) -> Tensor:
        assert clean.logits is not None and adversarial.logits is not None
        return self.of_logits(adversarial.logits, clean.logits.argmax(1, keepdim=True))

    def classes_needed(self) -> int:
        return 2

    def of_logits(self, logits: Tensor, clean_class: Tensor) -> Tensor:
        raise NotImplementedError


class Feature(Loss):
    # F-ATN, equation 3: 1 − L1(k_f(x), k_f(x')), with L1 as the mean absolute difference.
    def __call__(self, clean: Outputs, adversarial: Outputs) -> Tensor:
        return 1 - distance(clean.features, adversarial.features)


class Prediction(LogitLoss):
    # P-ATN, equation 4: P'_fir − P'_sec while the clean class is still first, and P'_sec − P'_fir after.
    def of_logits(self, logits: Tensor, clean_class: Tensor) -> Tensor:
        top, classes = logits.softmax(1).topk(2)
        gap = top[:, 0] - top[:, 1]
        return torch.where(classes[:, 0] == clean_class[:, 0], gap, -gap)


class Probability(LogitLoss):
    # The plain ATN made untargeted: the probability of the true label, for which the clean class stands in.
    def of_logits(self, logits: Tensor, clean_class: Tensor) -> Tensor:
        return logits.softmax(1).gather(1, clean_class)[:, 0]


class Sink(LogitLoss):
    label: NonNegativeInt = BRAIN_CORAL  # the class, from 0

    def classes_needed(self) -> int:
        return 2 if self.label == BRAIN_CORAL else self.label + 1

    # Cross-entropy towards one texture class. Where that is no way out, towards all the wrong classes together.
    def of_logits(self, logits: Tensor, clean_class: Tensor) -> Tensor:
        any_other = F.softplus(-log_odds(logits, clean_class[:, 0]))
        if self.label >= logits.shape[1]:
            return any_other
        return torch.where(clean_class[:, 0] == self.label, any_other, -logits.log_softmax(1)[:, self.label])


class Margin(LogitLoss):
    rank: PositiveInt = 20  # the place that the clean class should fall below

    # Push the clean class below the class at `rank` or, among few classes, below the best other one.
    def of_logits(self, logits: Tensor, clean_class: Tensor) -> Tensor:
        if 2 * self.rank > logits.shape[1]:
            return F.softplus(logits.gather(1, clean_class)[:, 0] - logits.scatter(1, clean_class, -torch.inf).amax(1))
        return F.softplus(logits.gather(1, clean_class)[:, 0] - logits.topk(self.rank).values[:, -1])


class MidLayer(Loss):
    def applies_to(self, outputs: Outputs) -> bool:
        return bool(outputs.layers)

    # Cosine similarity of clean and adversarial features, as a mean over the model's chosen layers.
    def __call__(self, clean: Outputs, adversarial: Outputs) -> Tensor:
        pairs = zip(clean.layers, adversarial.layers, strict=True)
        return torch.stack([F.cosine_similarity(a.flatten(1), b.flatten(1)) for a, b in pairs]).mean(0)


class Guided(Loss):
    # The guided denoiser's L1 distance of last features, relative to their size so that models count alike.
    def __call__(self, clean: Outputs, adversarial: Outputs) -> Tensor:
        return distance(clean.features, adversarial.features) / clean.features.abs().mean()


class Pixel(Loss):
    # Mean absolute difference of the images themselves.
    def __call__(self, clean: Outputs, adversarial: Outputs) -> Tensor:
        return distance(clean.images, adversarial.images)


class Own(Loss):
    """A user's function, with the signature of `Loss.__call__`."""

    name: str
    function: LossFunction

    def __call__(self, clean: Outputs, adversarial: Outputs) -> Tensor:
        try:
            values = self.function(clean, adversarial)
        except Exception as error:
            raise self._failure(error) from error
        if not isinstance(values, Tensor) or values.shape not in ((), (len(clean.images),)):
            found = tuple(values.shape) if isinstance(values, Tensor) else type(values).__name__
            raise FeintError(f"the loss {self.name} must return a tensor with one value for each image, not {found}")
        if adversarial.images.requires_grad and not values.requires_grad:
            raise FeintError(
                f"the loss {self.name} has no gradient: it must be a smooth function of the second argument"
            )
        return values.expand(len(clean.images))

    def rehearse(self, model: TorchModel) -> None:
        """Meet its mistakes before a run folder is made."""
        clean, adversarial = torch.rand(2, 2, 3, SIDE, SIDE, device=model.device)
        values = self(model(clean), model(adversarial.requires_grad_()))
        if not values.isfinite().all():
            raise FeintError(f"the loss {self.name} is not a number on {model.name}")
        try:
            values.sum().backward()
        except RuntimeError as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> FeintError:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f" at line {frame.lineno}" for frame in frames if frame.name == self.name), "")
        return FeintError(f"the loss {self.name} failed{line}: {type(error).__name__}: {cause(error)}")


class Losses(Settings):
    feature: Feature | None = None  # F-ATN's: moves the last features away (equation 3)
    prediction: Prediction | None = None  # P-ATN's: the gap between the two best classes (equation 4)
    probability: Probability | None = None  # the plain ATN's: the clean class's probability
    sink: Sink | None = None  # cross-entropy towards one class, or towards all the wrong ones
    margin: Margin | None = None  # pushes the clean class down the ranking
    mid_layer: MidLayer | None = None  # cosine similarity of the features at each model's layers
    guided: Guided | None = None  # for purifiers: the relative L1 distance of the last features
    pixel: Pixel | None = None  # for purifiers: the L1 distance of the pixels
    own: dict[str, Loss] | None = None  # your functions by name, each with its weight

    def bundled(self) -> dict[str, Loss]:
        return {name: loss for name, loss in self if isinstance(loss, Loss)}

    def terms(self, functions: Mapping[str, LossFunction]) -> dict[str, Loss]:
        """A recipe runs no code, so the caller supplies the `functions` that it names."""
        terms = self.bundled()
        for name, loss in (self.own or {}).items():
            if name not in functions:
                raise FeintError(f"the recipe names your loss {name}; pass it with --loss FILE.py:{name}")
            terms[f"own.{name}"] = Own(weight=loss.weight, name=name, function=functions[name])
        return terms
