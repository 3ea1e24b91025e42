"""FGSM and its descendants. They move away from the true label or the clean answer, or towards a target."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from feint.core.cuda_graph import CudaGraph
from feint.core.errors import FeintError, ImageError
from feint.core.seeding import rng_for
from feint.data.budget import is_grey
from feint.data.images import Pixels
from feint.models.catalog import SOURCES
from feint.models.classifier import check_same_classes
from feint.models.registry import load_models
from feint.models.tensors import to_tensor
from feint.models.torch_model import TorchModel

from .base import Attack, Candidate, Example
from .sign_ascent import sign_ascent

GREY = 0.5  # what the published views are padded with: 0, in images that run from −1 to 1
COPIES_AT_ONCE_ON_A_CPU = 4


def log_odds(logits: Tensor, labels: Tensor) -> Tensor:
    """Against each label. Its gradient is the cross-entropy's over the chance of an error, so it never underflows."""
    return logits.scatter(1, labels[:, None], -torch.inf).logsumexp(1) - logits.gather(1, labels[:, None])[:, 0]


@torch.inference_mode(False)
@torch.enable_grad()
def gives_gradient(model: TorchModel) -> bool:
    images = model.example(2).requires_grad_()
    logits = model.classify(images)
    loss = log_odds(logits, logits.argmax(1)).sum()
    (gradient,) = torch.autograd.grad(loss, images, allow_unused=True) if loss.requires_grad else (None,)
    return gradient is not None and bool(gradient.any())


def no_gradient(names: str) -> ImageError:
    return ImageError(
        f"the gradient of {names} is zero, so this attack would change nothing: look for a step that "
        "rounds, detaches or runs under no_grad. --method generator needs no gradient"
    )


class GradientAttack(Attack):
    """Sign steps up the cross-entropy of the models' mean logits, through each one's own preprocessing."""

    threaded = False  # one image takes every core, and OpenMP is a third slower off the main thread
    takes_labels = True

    name: str
    steps = 10
    reach = 1.0  # all steps together, in units of eps
    momentum = 0.0
    random_start = False
    copies = 1  # views in each step

    @staticmethod
    def transform(image: Tensor, rng: np.random.Generator, copies: int) -> Tensor:
        """The views of an image, at a model's size, that the gradient is taken on."""
        return image

    def __init__(
        self,
        models: Any = SOURCES,
        steps: int | None = None,
        seed: int = 0,
        device: str = "auto",
        precision: str = "auto",
    ) -> None:
        if steps is not None and (steps < 1 or self.steps == 1):
            raise FeintError(f"{self.name} takes one step; use pgd" if self.steps == 1 else "steps must be at least 1")
        self.steps, models = steps or self.steps, load_models(models, device, precision)
        check_same_classes([model.info for model in models])
        if masked := [model.name for model in models if not gives_gradient(model)]:
            raise no_gradient(", ".join(masked))
        self.classes, self.targets = models[0].info, range(models[0].info.classes)
        self.models, self.seed, self.place = models, seed, models[0].device
        self.device = self.place.type
        self.identity = {
            "attack": self.name,
            "sources": [model.name for model in models],
            "own_sources": any(model.own for model in models),
            "weights": [model.weights_digest for model in models],
            "preprocessing": [model.preprocessing.to_json() for model in models],
            "precision": [str(model.dtype) for model in models],
            "steps": self.steps,
            "seed": seed,
        }
        self.busy = threading.Lock()
        self.view_gradients: Callable[..., tuple[Tensor, ...]] = self._view_gradients
        if self.device == "cuda" and not self.identity["own_sources"]:
            self.view_gradients = CudaGraph(self._view_gradients, torch.cuda.graph_pool_handle())

    def predict(self, images: Sequence[Pixels]) -> NDArray[np.integer]:
        return np.mean([model.logits(images) for model in self.models], 0).argmax(1)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def propose(self, example: Example, eps: int) -> Candidate:
        rng, reach = rng_for(self.seed, example.pixels), eps / 255
        clean = to_tensor([example.pixels[..., : 1 if is_grey(example.pixels) else 3]], self.place)
        start = (
            clean + torch.from_numpy(rng.uniform(-reach, reach, clean.shape)).to(clean) if self.random_start else None
        )
        length = reach * self.reach / self.steps * (1 if example.target is None else -1)
        with self.busy:
            known = example.label if example.target is None else example.target
            label = torch.tensor(self.predict([example.pixels]) if known is None else [known], device=self.place)
            gradient = partial(self._gradient, label=label, rng=rng)
            found = sign_ascent(gradient, clean, reach, [length] * self.steps, start=start, momentum=self.momentum)
        if found.equal(clean if start is None else start.clamp(0, 1)) and not gradient(clean).any():
            raise no_gradient(", ".join(self.identity["sources"]))
        return (255 * found[0]).expand(3, -1, -1).permute(1, 2, 0).cpu().numpy()

    def _gradient(self, image: Tensor, label: Tensor, rng: np.random.Generator) -> Tensor:
        image, seed = image.detach().requires_grad_(), rng.integers(2**63)
        fitted = (model.fit(image.expand(-1, 3, -1, -1)) for model in self.models)
        # The same draws for every model, so that the logits that are averaged are of the same view.
        views = [self.transform(each, np.random.default_rng(seed), self.copies) for each in fitted]
        at_once = self.copies if self.device == "cuda" else COPIES_AT_ONCE_ON_A_CPU
        parts = [self.view_gradients(label, *part) for part in zip(*(v.split(at_once) for v in views), strict=True)]
        (gradient,) = torch.autograd.grad(views, image, [torch.cat(each) for each in zip(*parts, strict=True)])
        if not gradient.isfinite().all():
            raise ImageError(f"the gradient of {', '.join(self.identity['sources'])} is not a number")
        return gradient

    def _view_gradients(self, label: Tensor, *views: Tensor) -> tuple[Tensor, ...]:
        inputs = [view.detach().requires_grad_() for view in views]
        logits = torch.stack([model.classify(each) for model, each in zip(self.models, inputs, strict=True)]).mean(0)
        odds = log_odds(logits, label.expand(len(logits)))
        return torch.autograd.grad(odds, inputs, odds.detach().sigmoid().clamp(min=1e-9))  # the cross-entropy's


class FGSM(GradientAttack):
    """Goodfellow et al., 2015, arXiv 1412.6572."""

    name, steps = "fgsm", 1


class PGD(GradientAttack):
    """Madry et al., 2018, arXiv 1706.06083."""

    name, reach, random_start = "pgd", 2.5, True


class MIFGSM(GradientAttack):
    """Dong et al., 2018, arXiv 1710.06081."""

    name, momentum = "mi-fgsm", 1.0
