"""A torch classifier as an ONNX file, so that it packs."""

from pathlib import Path

import torch
from torch import Tensor, nn

from ..defenses.user_model import UserModel
from ..submission.errors import FeintError, cause
from ..submission.images import SIDE
from .model import Model
from .tracing import trace


class _Logits(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor | None:
        return self.model.on_fitted(image).logits


def export_classifier(model: Model, file: Path) -> UserModel:
    """Its normalisation goes into the file, and its crop into the declaration that is returned."""
    about, side = model.about(), model.declared.size or SIDE
    try:
        traced = trace(_Logits(model), {"image": torch.zeros(1, 3, side, side)}, "logits", any_batch=False)
        file.write_bytes(traced.SerializeToString())
    except Exception as error:  # the exporter raises many kinds
        raise FeintError(f"cannot export {model.name} to ONNX: {cause(error.__cause__ or error)}") from error
    classes = [aliases[0] for aliases in about.aliases] if about.aliases else None
    return UserModel(str(file), model.name, side, model.declared.crop, classes=classes)
