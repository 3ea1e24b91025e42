"""The processes that share one run, as torchrun or accelerate started them."""

import atexit
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as distributed
from torch import Tensor

from feint.core.errors import FeintError
from feint.core.parallel import under_launcher

Result = TypeVar("Result")


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """The leader alone reads and writes the run folder, so machines need not share one."""
        return self.rank == 0

    def from_leader(self, work: Callable[[], Result]) -> Result:
        """What `work` gives on the leader. Its error stops every process."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.is_leader:
            try:
                outcome = [work()]
            except FeintError as error:
                outcome = [error]
        distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], FeintError):
            raise outcome[0]
        return outcome[0]

    def gather(self, value: Result) -> list[Result]:
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def check_alike(self, value: object, what: str) -> None:
        if any(other != value for other in self.gather(value)):
            raise FeintError(f"the machines hold different {what}")

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the processes, in one message."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, total in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(total.view_as(tensor))


def join_process_group(device: torch.device) -> ProcessGroup:
    if not under_launcher():
        return ProcessGroup(device)
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        if device.index >= torch.cuda.device_count():
            raise FeintError(f"this machine has {torch.cuda.device_count()} GPUs; start one process for each")
        torch.cuda.set_device(device)
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)
    return ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
