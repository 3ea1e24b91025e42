"""Replaying a step as a CUDA graph: its thousands of small kernels take longer to launch than to run."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map


class CudaGraph:
    """Runs `step` as it is at first, and then from a recording. `step` must never wait for the GPU."""

    WARM_UP = 2  # calls in which kernels are chosen or compiled

    def __init__(self, step: Callable[..., Any], pool: "torch.cuda._POOL_HANDLE") -> None:
        self.step, self.pool = step, pool
        self.calls = 0
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self, *inputs: Tensor) -> Any:
        self.calls += 1
        if self.calls <= self.WARM_UP:
            return self.step(*inputs)
        if self.calls == self.WARM_UP + 1:
            self.inputs = [tensor.detach().clone() for tensor in inputs]
            # Other threads go on loading photos.
            with torch.cuda.graph(self.graph, self.pool, capture_error_mode="thread_local"):
                self.result = self.step(*self.inputs)
        for recorded, tensor in zip(self.inputs, inputs, strict=True):
            recorded.copy_(tensor.detach())
        self.graph.replay()
        return tree_map(torch.clone, self.result)  # the next graph may reuse this memory
