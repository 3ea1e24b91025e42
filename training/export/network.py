"""From a run folder to a generator file."""

import json
import logging
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from feint.core.errors import FeintError
from feint.core.files import check_destination_file, not_ours, write_whole
from feint.core.torch_runtime import keep_random_state
from feint.data.images import SIDE
from feint.models.network_file import CARD_KEY, GENERATOR, Card, NetworkFile
from feint.training.engine.checkpoint import Checkpoint
from feint.training.engine.run_folder import GROUPS
from feint.training.recipes.reading import Recipe
from feint.training.targeted.recipe import TargetedRecipe
from feint.training.targeted.tiles import Tiles

from .quantise import quantise
from .tracing import trace

log = logging.getLogger(__name__)


class _OnBytes(nn.Module):
    """The network on uint8 images with their channels last, as image files hold them."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, eps: Tensor, target: Tensor | None = None) -> Tensor:
        conditions = (eps,) if target is None else (eps, target)
        return self.network(image.permute(0, 3, 1, 2).float() / 255, *conditions).permute(0, 2, 3, 1)


@keep_random_state()
def export(run: Path, file: Path, *, notes: str = "", int8: bool = False, overwrite: bool = False) -> None:
    if file.suffix.lower() != ".onnx":
        raise FeintError(f"the file's name must end in .onnx, and {file} does not")
    check_destination_file(file)
    checkpoint = None if (run / GROUPS).exists() else Checkpoint.load(run)
    if not (checkpoint and isinstance(checkpoint.recipe, Recipe | TargetedRecipe)):
        raise FeintError(f"{run} holds an APR surrogate, which needs no export: use --method apr --surrogate {run}")
    if file.exists() and not overwrite:
        try:
            NetworkFile(file)
        except FeintError:
            raise not_ours(file) from None
    if checkpoint.step < checkpoint.recipe.steps:
        log.warning("%s has done only %d of its %d steps", run, checkpoint.step, checkpoint.recipe.steps)
    card: Card = checkpoint.card() | {"precision": "int8" if int8 else "float32", "notes": notes}
    if int8 and card["kind"] != GENERATOR:
        raise FeintError(f"--int8 is for untargeted generators, and {run} holds a {card['kind']}")
    model = _trace(checkpoint)
    model = quantise(model, card["eps"]) if int8 else model
    _store_weights_in_half(model.graph)
    onnx.helper.set_model_props(model, {CARD_KEY: json.dumps(card)})
    onnx.checker.check_model(model)
    write_whole(file, [model.SerializeToString()], durable=True)


def _trace(checkpoint: Checkpoint) -> onnx.ModelProto:
    example = {"image": torch.zeros(2, SIDE, SIDE, 3, dtype=torch.uint8), "eps": torch.full((2,), 16.0)}
    if not isinstance(checkpoint.recipe, TargetedRecipe):
        return trace(_OnBytes(checkpoint.load_network()), example, "direction", any_batch=True)
    network = Tiles(checkpoint.recipe.tiles, checkpoint.provenance["targets"])
    checkpoint.restore({"network": network})
    return trace(
        _OnBytes(network), example | {"target": torch.zeros(2, dtype=torch.int64)}, "direction", any_batch=True
    )


def _store_weights_in_half(graph: onnx.GraphProto) -> None:
    """Halves the file. The runtime turns them back into float32 once, as it loads."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) > 1000:
            name, half = tensor.name, onnx.numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(half, f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
