"""From a run folder to a generator file."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from ..defenses.user_model import without_folders
from ..submission.errors import FeintError
from ..submission.files import not_ours, write_whole
from ..submission.generator import CARD_KEY, FORMAT, Generator
from ..submission.images import SIDE
from .checkpoint import Checkpoint
from .network import Network
from .recipe import Recipe
from .run_folder import GROUPS
from .tracing import trace

log = logging.getLogger(__name__)


class _OnBytes(nn.Module):
    """The network on uint8 images with their channels last, as image files hold them."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, eps: Tensor) -> Tensor:
        return self.network(image.permute(0, 3, 1, 2).float() / 255, eps).permute(0, 2, 3, 1)


def export(run: Path, file: Path, *, notes: str = "", overwrite: bool = False) -> None:
    if file.suffix.lower() != ".onnx":
        raise FeintError(f"the file's name must end in .onnx, and {file} does not")
    checkpoint = None if (run / GROUPS).exists() else Checkpoint.load(run)
    if not (checkpoint and isinstance(checkpoint.recipe, Recipe)):
        raise FeintError(f"{run} holds an APR surrogate, which needs no export: use --method apr --surrogate {run}")
    if file.exists() and not overwrite:
        try:
            Generator(file.absolute(), "cpu", kind=None)
        except FeintError:
            raise not_ours(file) from None
    if checkpoint.step < checkpoint.recipe.steps:
        log.warning("%s has done only %d of its %d steps", run, checkpoint.step, checkpoint.recipe.steps)
    example = {"image": torch.zeros(2, SIDE, SIDE, 3, dtype=torch.uint8), "eps": torch.full((2,), 16.0)}
    model = trace(_OnBytes(checkpoint.load_network()), example, "direction", any_batch=True)
    _store_weights_in_half(model.graph)
    onnx.helper.set_model_props(model, {CARD_KEY: json.dumps(_card(checkpoint, checkpoint.recipe) | {"notes": notes})})
    onnx.checker.check_model(model)
    write_whole(file, [model.SerializeToString()], durable=True)


def _card(checkpoint: Checkpoint, recipe: Recipe) -> dict[str, Any]:
    table = recipe.table()
    sources = checkpoint.provenance.get("sources") or [source.name for source in recipe.ensemble.models]
    for source in table["ensemble"]["models"]:
        source |= {key: without_folders(source[key]) for key in ("name", "classes_from") if key in source}
    if recipe.enhance.filter:
        table["enhance"]["filter"]["run"] = Path(recipe.enhance.filter.run).name
    return {
        "format": FORMAT,
        "kind": "purifier" if recipe.purify else "generator",
        "eps": sorted(set(recipe.eps)),
        "steps": checkpoint.step,
        "seed": recipe.seed,
        **checkpoint.provenance,
        "sources": [*map(without_folders, sources)],
        "recipe": table,
    }


def _store_weights_in_half(graph: onnx.GraphProto) -> None:
    """Halves the file. The runtime turns them back into float32 once, as it loads."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and np.prod(tensor.dims) > 1000:
            name, half = tensor.name, onnx.numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(half, f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
