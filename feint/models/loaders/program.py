"""A model saved with its code: TorchScript, or a program from `torch.export`."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from feint.core.errors import FeintError
from feint.models.declaration import UserModel
from feint.models.preprocessing import Preprocessing
from feint.models.torch_model import TorchModel

from .user_module import UserModule


class _AnyBatch(nn.Module):
    """Runs a program that was exported for one batch size on batches of any size."""

    def __init__(self, program: nn.Module, size: int) -> None:
        super().__init__()
        self.program, self.size = program, size

    def forward(self, images: Tensor) -> Any:
        filled = torch.cat([images, images[:1].expand(-len(images) % self.size, -1, -1, -1)])
        results = [self.program(part) for part in filled.split(self.size)]
        return tree_map(lambda *parts: torch.cat(parts)[: len(images)], *results)


def load(declared: UserModel) -> TorchModel:
    path = Path(declared.model)
    if not path.is_file():
        raise FeintError(f"model file {path} does not exist")
    with zipfile.ZipFile(path) as archive:
        members = {name.rpartition("/")[2] for name in archive.namelist()}
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # of deprecation, which the user knows
        network, shape = (
            _scripted(file, "traced_inputs.pkl" in members) if "constants.pkl" in members else _exported(file)
        )
    if len(shape) != 4 and not declared.size:
        raise FeintError(
            f'{path} does not record its input size; declare model = "{path.name}" and size in a TOML file'
        )
    return UserModule(declared, network, Preprocessing((shape[2], shape[3])) if len(shape) == 4 else Preprocessing())


def _scripted(file: Any, traced: bool) -> tuple[nn.Module, list[int]]:
    """Only a traced module records its input's shape."""
    network = torch.jit.load(file, "cpu", _restore_shapes=traced).float().eval()
    return network, list(network.graph.inputs())[-1].type().sizes() or []


def _exported(file: Any) -> tuple[nn.Module, list[int]]:
    program = torch.export.load(file)
    (given,) = (node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs[:1])
    for node in program.graph.nodes:
        options = (
            node.normalized_arguments(program.graph_module, normalize_to_only_use_kwargs=True)
            if node.op == "call_function"
            else None
        )
        if options and (options.kwargs.get("training") or (options.kwargs.get("train") and options.kwargs.get("p"))):
            raise FeintError(
                f"{Path(file.name).name} was exported in training mode; call eval() on the model, and export it again"
            )
    batch, *_ = shape = given.meta["val"].shape
    network = _AnyBatch(program.module(), batch) if isinstance(batch, int) else program.module()
    return network, list(program.example_inputs[0][0].shape) if program.example_inputs else list(map(int, shape))
