"""ONNX Runtime sessions, on the device that was asked for."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import onnxruntime

from .errors import FeintError, cause, suggest

log = logging.getLogger(__name__)

Session: TypeAlias = onnxruntime.InferenceSession

DEVICES = ("auto", "cpu", "cuda")
CUDA = "CUDAExecutionProvider"


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise FeintError(f"no device '{device}'; {suggest(device, DEVICES)}")


def has_cuda() -> bool:
    """Whether this is the GPU build, which may still find no GPU."""
    return CUDA in onnxruntime.get_available_providers()


def cpu_session(model: bytes | Path) -> Session:
    """One thread for each call: an image for each core is faster than all cores on one image."""
    return _session(model, "CPUExecutionProvider")


def wants_cuda(device: str) -> bool:
    check_device(device)
    if device == "cuda" and not has_cuda():
        raise FeintError("CUDA is not available: onnxruntime-gpu is not installed in place of onnxruntime")
    return device != "cpu" and has_cuda()


def cuda_session(model: bytes | Path, device: str, trial: Callable[[Session], object]) -> Session | None:
    """A session that has passed `trial` on the GPU, or None if `device` is content with the CPU."""
    if not wants_cuda(device):
        return None
    try:
        onnxruntime.preload_dlls()  # finds the CUDA and cuDNN that pip installed
        # TF32 would move some pixels by several levels.
        session = _session(model, (CUDA, {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}))
        if CUDA not in session.get_providers():  # it falls back to the CPU without an error
            raise RuntimeError("ONNX Runtime could not load the CUDA and cuDNN libraries")
        trial(session)
        return session
    except Exception as error:  # ONNX Runtime's errors share no base class
        reason = re.sub(r".*(CUDA failure \d+: [^;]*) ;.*", r"\1", cause(error))  # less its C++ signatures
        if device == "cuda":
            raise FeintError(f"CUDA is not available: {reason}") from error
        log.warning("using the CPU, because CUDA failed: %s", reason)
        return None


def _session(model: bytes | Path, provider: object) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # its errors are raised too
    return Session(model, options, [provider], enable_fallback=False)
