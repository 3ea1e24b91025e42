"""What the methods that take gradients through torch models share."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from feint.attacks.base import Attack, Candidate, Example, model_identity
from feint.core.errors import ImageError
from feint.core.parallel import in_lists
from feint.data.budget import is_grey
from feint.data.images import Pixels
from feint.defenses.registry import parse_defense
from feint.models.classifier import check_same_classes
from feint.models.registry import load_models
from feint.models.tensors import to_tensor
from feint.models.torch_model import TorchModel

from .through_defense import DefenseTwin

MOST_PIXELS = 1 << 21  # in one batch, unless a single image has more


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


def no_gradient(names: Sequence[str]) -> ImageError:
    return ImageError(
        f"the gradient of {', '.join(names)} is zero, so this attack would change nothing: look for a step that "
        "rounds, detaches or runs under no_grad. --method square needs no gradient, and feint evaluate chooses for you"
    )


def alike_batches(
    images: Sequence[Pixels], device: torch.device, keep_grey: bool = True
) -> Iterator[tuple[list[int], Tensor]]:
    """The indices and the tensor of each batch of one size. A grey image gets one channel, so that it stays grey."""
    groups = defaultdict(list)
    for index, pixels in enumerate(images):
        groups[*pixels.shape[:2], 1 if keep_grey and is_grey(pixels) else 3].append(index)
    for (height, width, channels), indices in groups.items():
        for batch in in_lists(indices, max(1, MOST_PIXELS // (height * width))):
            yield batch, to_tensor([images[index][..., :channels] for index in batch], device)


def to_levels(images: Tensor) -> NDArray[np.float32]:
    """N×H×W×3, from 0 to 255."""
    return (255 * images.detach()).expand(-1, 3, -1, -1).permute(0, 2, 3, 1).cpu().numpy()


class ModelAttack(Attack):
    """A subclass defines `ascend`, or all of `propose_batch`."""

    threaded = False  # one batch takes every core, and OpenMP is a third slower off the main thread
    takes_labels = True
    name: str

    def __init__(self, models: Any, defenses: Any, seed: int, device: str, precision: str) -> None:
        self.models = load_models(models, device, precision)
        self.twin, self.seed = DefenseTwin(parse_defense(defenses)), seed
        infos, self.place = [model.info for model in self.models], self.models[0].device
        check_same_classes(infos)
        if masked := [model.name for model in self.models if not gives_gradient(model)]:
            raise no_gradient(masked)
        self.classes, self.targets, self.device = infos[0], range(infos[0].classes), self.place.type
        self.batch_size, self.busy = 1 if infos[0].batch_size < 16 else infos[0].batch_size, threading.Lock()
        self.identity = model_identity(self.name, infos, self.twin.defense) | {"seed": seed}

    def mean_logits(self, images: Sequence[Pixels]) -> NDArray[np.float32]:
        views = [self.twin.defense.views(pixels, "", self.seed)[0] for pixels in images]
        return np.asarray(np.mean([model.logits(views) for model in self.models], 0))

    def predict(self, images: Sequence[Pixels]) -> NDArray[np.integer]:
        return self.mean_logits(images).argmax(1)

    def ascend(self, clean: Tensor, examples: Sequence[Example], eps: int) -> Tensor:
        """Attack images of one size. All have a target, or else all have a label."""
        raise NotImplementedError

    @torch.inference_mode(False)
    @torch.enable_grad()
    def propose_batch(self, examples: Sequence[Example], eps: int) -> list[Candidate]:
        results: dict[int, Candidate] = {}
        with self.busy:
            examples = self.labelled(examples)
            for indices, clean in alike_batches([each.pixels for each in examples], self.place):
                found = self.ascend(clean, [examples[index] for index in indices], eps)
                results |= zip(indices, to_levels(found), strict=True)
        return [results[index] for index in range(len(examples))]
