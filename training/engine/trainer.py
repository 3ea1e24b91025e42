"""One training step, of any network, by any number of processes."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from feint.models.network_file import Provenance

from .dataset import ImageDataset
from .distributed import ProcessGroup
from .optimizer import Optimizer
from .parent import Parent
from .schedule import Schedule


@dataclass(frozen=True)
class Validation:
    """How a network does on a few photos."""

    fooled: dict[str, float]  # by model
    pictures: list[Tensor]  # batches in [0, 1], one for each stage of the work

    @classmethod
    def of_change(cls, fooled: dict[str, float], inputs: Tensor, outputs: Tensor, eps: int) -> "Validation":
        return cls(fooled, [inputs, 0.5 + (outputs - inputs) * 127.5 / eps, outputs])


class Trainer:
    """One kind of training: of a generator, a purifier or an APR surrogate."""

    recipe: Schedule
    network: nn.Module
    parts: dict[str, nn.Module | Optimizer]  # all that a checkpoint holds
    provenance: Provenance

    def backpropagate(self, step: int, batch: Tensor, places: range) -> dict[str, Tensor]:
        """Add a uint8 batch's gradients to the optimisers', and name its losses. `places` count the run's images."""
        raise NotImplementedError

    def validate(self, batch: Tensor) -> Validation:
        raise NotImplementedError

    def start_from(self, parent: Parent, photos: ImageDataset) -> None:
        """Take over another network's weights."""
        raise NotImplementedError

    def compile(self) -> None:
        """Fuse the kernels. It takes minutes, so it pays on long runs only."""
        self.network.compile(dynamic=False)

    def step(self, step: int, share: Tensor, processes: ProcessGroup) -> dict[str, Tensor]:
        """Learn from this process's share of a batch.

        Each micro-batch has its own random numbers and batch statistics, so the result does not depend on
        which process takes it.
        """
        optimizers = [part for part in self.parts.values() if isinstance(part, Optimizer)]
        count = self.recipe.count_micro_batches(processes.size)
        if count == 1:
            losses = self._micro_batch(step, 0, share)
        else:
            gradients = [gradient for optimizer in optimizers for gradient in optimizer.gradients]
            losses = self._mean_of_micro_batches(step, share.chunk(count // processes.size), gradients, processes)
        for optimizer in optimizers:
            optimizer.step(self.recipe.rate(step))
        return losses

    def _micro_batch(self, step: int, index: int, batch: Tensor) -> dict[str, Tensor]:
        torch.manual_seed(self.recipe.seed * 1_000_003 + step + index * 2_654_435_761)  # a resumed run draws alike
        first = step * self.recipe.batch_size + index * len(batch)
        return self.backpropagate(step, batch, range(first, first + len(batch)))

    def _mean_of_micro_batches(
        self, step: int, batches: tuple[Tensor, ...], gradients: list[Tensor], processes: ProcessGroup
    ) -> dict[str, Tensor]:
        buffers = [
            each for norm in self.network.modules() if isinstance(norm, nn.BatchNorm2d) for each in norm.buffers()
        ]
        statistics = [each for each in buffers if each.is_floating_point()]
        before, after = [each.clone() for each in buffers], [torch.zeros_like(each) for each in statistics]
        losses: dict[str, Any] = defaultdict(float)
        for index, batch in enumerate(batches, processes.rank * len(batches)):
            _each(torch._foreach_copy_, buffers, before)
            for name, loss in self._micro_batch(step, index, batch).items():
                losses[name] += loss
            _each(torch._foreach_add_, after, statistics)
        sums = [*gradients, *after, *losses.values()]
        processes.add_up(sums)
        torch._foreach_div_(sums, len(batches) * processes.size)
        _each(torch._foreach_copy_, statistics, after)
        return losses


def _each(operation: Callable[..., object], targets: list[Tensor], sources: list[Tensor]) -> None:
    """PyTorch's list operations refuse empty lists, which a network without batch norms gives."""
    if targets:
        operation(targets, sources)
