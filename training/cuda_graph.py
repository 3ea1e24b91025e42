"""Replaying a step as a CUDA graph, since its thousands of small kernels take longer to launch than to run."""

from collections.abc import Callable

import torch
from torch import Tensor


class Replayed:
    """Runs `step` as it is at first, and then from a recording. `step` must never wait for the GPU."""

    WARM_UP = 2  # calls in which kernels are chosen or compiled

    def __init__(self, step: Callable[[Tensor], Tensor], pool: tuple[int, int]) -> None:
        self.step, self.pool = step, pool
        self.calls = 0
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self, batch: Tensor) -> Tensor:
        self.calls += 1
        if self.calls <= self.WARM_UP:
            return self.step(batch)
        if self.calls == self.WARM_UP + 1:
            self.batch = batch.clone()
            # Other threads go on loading photos.
            with torch.cuda.graph(self.graph, self.pool, capture_error_mode="thread_local"):
                self.result = self.step(self.batch)
        self.batch.copy_(batch)
        self.graph.replay()
        return self.result.clone()  # the next graph may reuse this memory
