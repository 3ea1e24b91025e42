"""From a torch module to an ONNX model that is the same on every machine."""

import warnings
from collections.abc import Mapping

import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn

# Fixed, so that a newer exporter cannot write what the oldest supported runtime cannot load.
OPSET, IR_VERSION = 18, 8
FOLDED = 1 << 20  # values in a constant that is worked out now, and not at each start


def trace(module: nn.Module, example: Mapping[str, Tensor], output: str, *, any_batch: bool) -> onnx.ModelProto:
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own internals
        program = torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=[output],
            dynamic_shapes=[{0: "batch"} for _ in example] if any_batch else None,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    onnxscript.optimizer.optimize_ir(program.model, input_size_limit=FOLDED, output_size_limit=FOLDED)
    model: onnx.ModelProto = program.model_proto
    model.ir_version, graph = IR_VERSION, model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        del part.metadata_props[:]  # stack traces, with the paths of the exporting machine
    return model
