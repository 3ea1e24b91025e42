"""A classifier in an ONNX file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feint.core.errors import FeintError, cause
from feint.core.onnx_runtime import Session, cpu_session, cuda_session
from feint.core.parallel import threaded_map
from feint.data.images import SIDE, Pixels
from feint.models.classifier import ModelFacts, ModelInfo, choose_output, class_names, count_classes, failure, row_shape
from feint.models.declaration import UserModel
from feint.models.preprocessing import Preprocessing

INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}
BLANK = np.zeros((8, 8, 3), np.uint8)


def model_files(path: Path) -> dict[str, bytes]:
    """The file, and those that hold its external weights, which PyTorch's exporter writes by default."""
    content = path.read_bytes()
    entries = re.finditer(rb"\x0a\x08location\x12([\x01-\x7f])", content)  # a protobuf key, and its value's length
    names = {content[entry.end() : entry.end() + entry[1][0]].decode() for entry in entries}
    return {path.name: content} | {name: (path.parent / name).read_bytes() for name in sorted(names)}


class OnnxClassifier:
    """`published` is the preprocessing of the torch model that the file was exported from, if feint exported it."""

    def __init__(self, declared: UserModel, device: str = "auto", published: Preprocessing | None = None) -> None:
        self.name, self.path = declared.title, Path(declared.model)
        if not self.path.is_file():
            raise FeintError(f"model file {self.path} does not exist")
        try:
            self.session = cpu_session(self.path)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise FeintError(f"model {self.path} is damaged or not ONNX: {cause(error)}") from error
        shapes = {name: scores.shape for name, scores in self._find_layout(declared, published).items()}
        self.output: str = choose_output(declared, shapes)
        classes = count_classes(self.name, self._scores(BLANK).shape, declared.classes)
        gpu = cuda_session(self.path, device, lambda session: self._run(session, BLANK))
        self.session = gpu or self.session
        facts: ModelFacts = {
            "sha256": sha256(b"".join(model_files(self.path).values())).hexdigest(),
            "preprocessing": self.preprocessing.to_json() | {"output": self.output},
            "hardware": "ONNX Runtime, " + ("CUDA" if gpu else "CPU"),
        }
        self.info = ModelInfo(self.name, classes, class_names(classes, declared.classes), facts, "onnx")

    def logits(self, images: Sequence[Pixels]) -> NDArray[np.float32]:
        return np.concatenate(list(threaded_map(self._scores, images)))

    def _find_layout(self, declared: UserModel, published: Preprocessing | None) -> dict[str, Any]:
        """Keep the first layout that runs, since the file may name its axes and not size them. Returns its outputs."""
        inputs, failures = self.session.get_inputs(), []
        if len(inputs) == 1 and len(inputs[0].shape) == 4 and inputs[0].type in INPUT_TYPES:
            self.input, self.dtype = inputs[0].name, INPUT_TYPES[inputs[0].type]
            batch, *shape = (side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape)
            self.batch = batch or 1
            for self.channels_first, grey, (height, width) in _layouts(shape):
                saved = published or Preprocessing((height or SIDE, width or SIDE))
                self.preprocessing = replace(saved.overridden_by(declared), grey=grey)
                if (
                    height or self.preprocessing.size[0],
                    width or self.preprocessing.size[1],
                ) != self.preprocessing.size:
                    raise FeintError(f"model {self.name} takes {height}×{width}, not size {declared.size}")
                try:
                    return self._run(self.session, BLANK)
                except FeintError as error:
                    failures.append(error)
        found = ", ".join(f"{given.type} {given.shape}" for given in inputs)
        raise next(iter(failures), FeintError(f"model {self.name} must take one batch of images, not {found}"))

    def _run(self, session: Session, pixels: Pixels) -> dict[str, Any]:
        fitted = self.preprocessing.resize_and_crop(pixels)
        takes_bytes = self.dtype == np.uint8
        image = self.preprocessing.channels(fitted).round() if takes_bytes else self.preprocessing.normalise(fitted)
        batch = np.stack([image.transpose(2, 0, 1) if self.channels_first else image] * self.batch)
        try:
            outputs = session.run(None, {self.input: np.ascontiguousarray(batch, self.dtype)})
        except Exception as error:
            raise failure(self.name, self.preprocessing.size, error) from error
        return {each.name: np.asarray(output) for each, output in zip(session.get_outputs(), outputs, strict=True)}

    def _scores(self, pixels: Pixels) -> NDArray[np.float32]:
        scores = np.atleast_1d(self._run(self.session, pixels)[self.output])[:1]
        return np.asarray(scores.reshape(row_shape(scores.shape)), np.float32)


def _layouts(shape: Sequence[int | None]) -> Iterator[tuple[bool, bool, Sequence[int | None]]]:
    """Whether the channels may come first, whether there may be only one, and the sides that this leaves."""
    for channels in (3, 1):
        for first, axis, sides in ((True, shape[0], shape[1:]), (False, shape[2], shape[:2])):
            if axis in (channels, None) and not {1, 3} & {*sides}:
                yield first, channels == 1, sides
