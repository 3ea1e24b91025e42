"""Running a generator's convolutions in 8-bit integers."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationMethod, QuantType, quant_pre_process, quantize_static

from feint.data.images import SIDE, Pixels, resize

SCENES = 16
QUANTISED = ("Conv", "Add", "Relu", "Reshape", "Transpose")


def quantise(model: onnx.ModelProto, trained_eps: list[int]) -> onnx.ModelProto:
    """From the first ReLU to the last convolution. The work at full size stays in float32."""
    nodes, kinds = model.graph.node, [node.op_type for node in model.graph.node]
    body = nodes[kinds.index("Relu") : len(kinds) - kinds[::-1].index("Conv")]
    feeds = _feeds(trained_eps)
    with TemporaryDirectory() as folder:
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        quant_pre_process(model, source, skip_optimization=True, skip_symbolic_shape=True)
        quantize_static(
            source,
            result,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            nodes_to_quantize=[node.name for node in body if node.op_type in QUANTISED],
            activation_type=QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # 7-bit weights, because 8-bit sums overflow on processors without VNNI
            calibrate_method=CalibrationMethod.MinMax,
        )
        quantised = onnx.load(result)
    del quantised.graph.value_info[:]
    return quantised


def _feeds(budgets: list[int]) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(0)
    for index in range(max(SCENES, len(budgets))):
        yield {"image": _scene(rng)[None], "eps": np.array([budgets[index % len(budgets)]], np.float32)}


def _scene(rng: np.random.Generator) -> Pixels:
    """Noise at every scale, as in a photo. It shows how large the features grow, so that no photos are needed."""
    shapes = ((side, side, 3) for side in (3, 9, 27, 81, SIDE))
    layers = [resize(rng.integers(0, 256, shape, np.uint8), SIDE, SIDE) - 127.5 for shape in shapes]
    scene = np.sum([layer * rng.uniform(0, 0.8) for layer in layers], 0)
    return (127.5 + (scene + 2 * scene.mean(2, keepdims=True)) / 2).clip(0, 255).astype(np.uint8)
