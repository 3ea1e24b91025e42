"""A classifier in an ONNX file."""

import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..submission.errors import FeintError, cause
from ..submission.images import SIDE, Pixels, resize
from ..submission.parallel import threaded_map
from ..submission.runtime import Session, cpu_session, cuda_session
from .classifier import About, check_output
from .user_model import UserModel

INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


def model_files(path: Path) -> dict[str, bytes]:
    """The file, and those that hold its external weights, which PyTorch's exporter writes by default."""
    content = path.read_bytes()
    entries = re.finditer(rb"\x0a\x08location\x12([\x01-\x7f])", content)  # a protobuf key, and its value's length
    names = {content[entry.end() : entry.end() + entry[1][0]].decode() for entry in entries}
    return {path.name: content} | {name: (path.parent / name).read_bytes() for name in sorted(names)}


class OnnxClassifier:
    def __init__(self, declared: UserModel, device: str = "auto") -> None:
        self.declared, path = declared, Path(declared.model)
        if not path.is_file():
            raise FeintError(f"model file {path} does not exist")
        try:
            self.session = cpu_session(path)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise FeintError(f"model {path} is damaged or not ONNX: {cause(error)}") from error
        self._read_input()
        blank = np.zeros((8, 8, 3), np.uint8)
        classes = check_output(declared.title, self._run(self.session, blank).shape, declared.classes)
        gpu = cuda_session(path, device, lambda session: self._run(session, blank))
        self.session = gpu or self.session
        facts = {
            "sha256": sha256(b"".join(model_files(path).values())).hexdigest(),
            "preprocessing": declared.preprocessing() | {"size": [self.height, self.width]},
            "hardware": "ONNX Runtime, " + ("CUDA" if gpu else "CPU"),
        }
        aliases = [[name] for name in declared.classes] if declared.classes else None
        self.about = About(declared.title, classes, aliases, facts, "onnx")

    def _read_input(self) -> None:
        inputs = self.session.get_inputs()
        shape = [side if isinstance(side, int) else None for side in inputs[0].shape] if inputs else []
        if len(inputs) != 1 or len(shape) != 4 or 3 not in (shape[1], shape[3]) or inputs[0].type not in INPUT_TYPES:
            found = ", ".join(f"{given.type} {given.shape}" for given in inputs)
            raise FeintError(f"model {self.declared.title} must take one batch of colour images, not {found}")
        self.input, self.dtype = inputs[0].name, INPUT_TYPES[inputs[0].type]
        self.batch, self.channels_first = shape[0] or 1, shape[1] == 3
        sides = shape[2:] if self.channels_first else shape[1:3]
        self.height, self.width = (side or self.declared.size or SIDE for side in sides)
        if self.declared.size and (self.height, self.width) != (self.declared.size,) * 2:
            raise FeintError(
                f"model {self.declared.title} takes {self.height}×{self.width}, not size {self.declared.size}"
            )

    def _run(self, session: Session, pixels: Pixels) -> NDArray[np.float32]:
        declared = self.declared
        left, top, right, bottom = declared.window(pixels.shape[1], pixels.shape[0])
        image = resize(pixels[top:bottom, left:right], self.width, self.height)[..., :: -1 if declared.bgr else 1]
        if self.dtype != np.uint8:
            mean, std = np.array([declared.mean, declared.std], np.float32)
            image = (image * np.float32(declared.scale / 255) - mean) / std
        batch = np.stack([image.transpose(2, 0, 1) if self.channels_first else image] * self.batch)
        try:
            scores = session.run(None, {self.input: np.ascontiguousarray(batch, self.dtype)})[0][:1]
            return np.asarray(scores[:, :, 0, 0] if scores.shape[2:] == (1, 1) else scores, np.float32)
        except Exception as error:
            raise FeintError(f"model {declared.title} failed: {cause(error)}") from error

    def logits(self, images: Sequence[Pixels]) -> NDArray[np.float32]:
        return np.concatenate(list(threaded_map(lambda pixels: self._run(self.session, pixels), images)))
