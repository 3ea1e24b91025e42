"""Opening a model of any kind. A loader's libraries are imported only when it is used."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from feint.core.errors import FeintError, cause

from .declaration import UserModel, declare, declare_all

if TYPE_CHECKING:
    import torch

    from .classifier import Classifier
    from .torch_model import TorchModel

log = logging.getLogger(__name__)

# For each `UserModel.kind` that PyTorch runs, what makes a `TorchModel` of its declaration.
LOADERS = {
    "timm": "timm_model:load",
    "transformers": "transformers_model:TransformersModel",
    "module": "user_module:load",
    "program": "program:load",
}
REFUSED = {
    "onnx": "is an ONNX file, which gives no gradients; pass the torch module",
    "surrogate": "is an APR surrogate, which has no classes; it serves only as a source for feint train",
}


def load_model(spec: Any, device: torch.device, dtype: torch.dtype | None = None) -> TorchModel:
    """A model that gives gradients. Users' own modules stay in float32, whatever the `dtype`."""
    import torch

    from feint.core.torch_runtime import keep_random_state

    declared = declare(spec)
    if declared.kind in REFUSED:
        raise FeintError(f"{declared.title} {REFUSED[declared.kind]}")
    loader = resolve_name(f"{__package__}.loaders.{LOADERS[declared.kind]}")
    try:
        with keep_random_state(), torch.inference_mode(False):  # building a network draws its weights
            model: TorchModel = loader(declared)
    except FeintError:
        raise
    except Exception as error:  # the hub's client, both libraries and users' code raise many kinds
        raise FeintError(f"cannot load model {declared.title}: {cause(error)}") from error
    model.place(device, dtype or torch.float32)
    return model


def load_models(specs: Iterable[Any], device: str, precision: str) -> list[TorchModel]:
    from feint.core.torch_runtime import choose_device, choose_dtype

    place = choose_device(device)
    return [load_model(declared, place, choose_dtype(precision, place)) for declared in declare_all(specs)]


def load_classifiers(specs: Iterable[Any], device: str, precision: str) -> list[Classifier]:
    """Models that need only give answers. ONNX files among them are opened without PyTorch."""
    return [_load_classifier(declared, device, precision) for declared in declare_all(specs)]


def _load_classifier(declared: UserModel, device: str, precision: str) -> Classifier:
    from feint.models.loaders.onnx_file import OnnxClassifier

    is_onnx = declared.kind == "onnx"
    model: Classifier = OnnxClassifier(declared, device) if is_onnx else load_models([declared], device, precision)[0]
    if model.info.origin in ("module", "onnx") and not declared.declares_preprocessing:
        size = "×".join(map(str, model.info.facts["preprocessing"]["size"]))
        log.info("%s declares no preprocessing, so it gets the whole image at %s, unnormalised", declared.title, size)
    return model
