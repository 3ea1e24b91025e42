"""A torch classifier as an ONNX file, so that it packs."""

from pathlib import Path

from torch import Tensor, nn

from feint.core.errors import FeintError, cause
from feint.models.declaration import UserModel
from feint.models.loaders.onnx_file import OnnxClassifier
from feint.models.torch_model import TorchModel

from .tracing import trace


class _Logits(nn.Module):
    def __init__(self, model: TorchModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        return self.model.classify(image)


def export_classifier(model: TorchModel, file: Path) -> OnnxClassifier:
    """Its normalisation goes into the file. Its resize and crop stay outside, where Pillow does them."""
    names = [aliases[0] for aliases in model.info.aliases] if model.info.aliases else None
    try:
        traced = trace(_Logits(model), {"image": model.example()}, "logits", any_batch=False)
        file.write_bytes(traced.SerializeToString())
    except Exception as error:  # the exporter raises many kinds
        raise FeintError(f"cannot export {model.name} to ONNX: {cause(error.__cause__ or error)}") from error
    return OnnxClassifier(
        UserModel(file, model.name, classes=names), "cpu", model.preprocessing.without_normalisation()
    )
