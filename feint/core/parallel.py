"""Work spread over the cores that this process may really use."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CGROUP = Path("/sys/fs/cgroup")


def cpu_quota(cgroup: Path = CGROUP) -> int | None:
    """The cores that a container may keep busy, if it has a quota."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, v1
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota.isdigit():
                return math.ceil(int(quota) / int(period))
    return None


def usable_cores(cgroup: Path = CGROUP) -> int:
    """Libraries count the host's cores, which oversubscribes a container with a CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, cpu_quota(cgroup) or cores)


def threaded_map(function: Callable[[Item], Result], items: Iterable[Item], threaded: bool = True) -> Iterator[Result]:
    """Like `map`, with one thread for each core and only a few results waiting."""
    if not threaded:
        yield from map(function, items)
        return
    workers = usable_cores()
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_lists(items: Iterable[Item], length: int) -> Iterator[list[Item]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, length)), [])


def batched(
    items: Iterable[Item], size_of: Callable[[Item], int], limit: int = 32 << 20, smallest: int | None = None
) -> Iterator[list[Item]]:
    """Lists of about `limit` bytes, so that large images do not make large batches."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += max(
            size_of(item), limit // 128 if smallest is None else smallest
        )  # small images grow when a model resizes them
        if size >= limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def under_launcher() -> bool:
    """Whether torchrun or accelerate started this as one of several processes."""
    return os.environ.get("WORLD_SIZE", "1") != "1"
