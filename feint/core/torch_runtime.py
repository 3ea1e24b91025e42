"""Choosing and naming the device that torch runs on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from .errors import FeintError, is_out_of_memory, suggest
from .onnx_runtime import check_device
from .parallel import cpu_quota

Module = TypeVar("Module", bound=torch.nn.Module)


def choose_device(name: str) -> torch.device:
    check_device(name)
    if name == "cuda" and not torch.cuda.is_available():
        raise FeintError("CUDA is not available: PyTorch finds no GPU or no driver")
    if (quota := cpu_quota()) and quota < torch.get_num_threads():
        torch.set_num_threads(quota)
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    dtypes = {"auto": fastest_dtype(device), "float32": torch.float32, "bfloat16": torch.bfloat16}
    if precision not in dtypes:
        raise FeintError(f"no precision '{precision}'; {suggest(precision, dtypes)}")
    return dtypes[precision]


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, dtype == torch.bfloat16, cache_enabled=False)


def channels_last(network: Module, device: torch.device, dtype: torch.dtype = torch.float32) -> Module:
    return network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


def describe(device: torch.device, dtype: torch.dtype) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"
    return f"{name}, {str(dtype).removeprefix('torch.')}"


@contextmanager
def keep_random_state() -> Iterator[None]:
    """Put torch's generators back afterwards. `torch.manual_seed` reseeds every GPU's, even for work on the CPU."""
    with torch.random.fork_rng(
        range(torch.cuda.device_count() if torch.cuda.is_available() else 0), device_type="cuda"
    ):
        yield


@contextmanager
def training_scope() -> Iterator[None]:
    """Leave the caller's random numbers as they were, and say what to do when memory runs out."""
    try:
        with keep_random_state():
            yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise FeintError("out of memory; start a new run with a smaller batch_size or network") from error
        raise
