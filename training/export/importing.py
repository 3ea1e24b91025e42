"""From a generator file back to a network that can be trained further."""

from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from feint.training.generator.network import CELL, Enlarge, Network


class StoredGraph:
    """The weights in an exported file. They are found by their place in the graph, since exporters rename them."""

    def __init__(self, file: Path) -> None:
        self.nodes = (graph := onnx.load(file).graph).node
        self.values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        for node in self.nodes:
            if node.op_type in ("Cast", "DequantizeLinear") and node.input[0] in self.values:
                stored, *steps = (self.values[name].astype(np.float32) for name in node.input)
                scale, zero = [each.reshape(-1, *[1] * (stored.ndim - 1)) for each in steps] or (1, 0)
                self.values[node.output[0]] = (stored - zero) * scale

    def inputs(self, kind: str) -> list[list[Tensor]]:
        """The stored inputs of each node of this kind that has any, in the order in which they run."""
        found = ([name for name in node.input if name in self.values] for node in self.nodes if node.op_type == kind)
        return [[torch.tensor(self.values[name], dtype=torch.float32) for name in names] for names in found if names]

    def tensor(self, shape: tuple[int, ...]) -> Tensor:
        return torch.tensor(next(each for each in self.values.values() if each.shape == shape), dtype=torch.float32)

    def find(self, kind: str, size: int) -> Tensor:
        return next(values for values, *_ in self.inputs(kind) if values.numel() == size)


@torch.no_grad()
def load_exported(network: Network, file: Path, images: Tensor, eps: Tensor) -> None:
    """Make `network` compute what the file does. `images` give its batch norms, which were folded away, their scale."""
    graph = StoredGraph(file)
    convs, (_, width, cells, _) = graph.inputs("Conv"), network.pattern.shape
    pattern = graph.find("Add", network.pattern.numel())
    network.eps_bias.copy_(graph.find("Mul", width).view_as(network.eps_bias))
    in_cells = pattern.shape[1:] == (cells, cells, width)  # as feint exports since 0.3.0
    if in_cells:
        kernel = graph.find("MatMul", network.stem.weight.numel()).T.unflatten(1, (CELL, CELL, 3)).permute(0, 3, 1, 2)
        stem, pattern = [kernel, kernel.sum((1, 2, 3)) / 2], pattern.permute(0, 3, 1, 2)  # it holds the bias too
    else:
        stem, *convs = convs
    network.pattern.copy_(pattern)
    # The last two run side by side, in either order.
    convs[-2:] = sorted(convs[-2:], key=lambda conv: -len(conv[0]))
    modules = [module for module in network.modules() if isinstance(module, nn.Conv2d)]
    folded_biases = []
    for module, (weight, *biases) in zip(modules, [stem, *convs], strict=True):
        bias = biases[0] if biases else torch.zeros(len(weight))
        if in_cells and (parts := 4 if isinstance(module, Enlarge) else CELL**2 if module is network.draw else 0):
            weight, bias = (each.unflatten(0, (parts, -1)).transpose(0, 1).flatten(0, 1) for each in (weight, bias))
        module.weight.copy_(weight)
        if module.bias is None:
            folded_biases.append(bias.to(images.device))
        else:
            module.bias.copy_(bias)
    _unfold_norms(network, folded_biases, images, eps)


def _unfold_norms(network: Network, biases: list[Tensor], images: Tensor, eps: Tensor) -> None:
    """Set each norm so that on this batch it only adds its bias."""
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    bias_of = dict(zip(norms, biases, strict=True))

    def settle(norm: nn.BatchNorm2d, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        state = {"running_mean": mean, "running_var": variance, "weight": (variance + norm.eps).sqrt()}
        norm.load_state_dict(norm.state_dict() | state | {"bias": mean + bias_of[norm]})

    hooks = [norm.register_forward_pre_hook(settle) for norm in norms]
    network.eval()(images, eps)
    network.train()
    for hook in hooks:
        hook.remove()
