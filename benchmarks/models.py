"""Opening classifiers of any kind, and telling whether an attack has seen them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from ..defenses.classifier import About, Classifier
from ..defenses.onnx_classifier import OnnxClassifier
from ..defenses.user_model import UserModel, declare, without_folders
from ..submission.classes import IMAGENET_CLASSES
from ..submission.errors import FeintError

log = logging.getLogger(__name__)

# transformers' conversions of timm weights.
SAME_WEIGHTS = {
    "microsoft/resnet-50": "resnet50.a1_in1k",
    "facebook/deit-tiny-patch16-224": "deit_tiny_patch16_224.fb_in1k",
}


def declare_all(specs: Sequence[Any]) -> dict[str, UserModel | str]:
    """Each model by its name in reports."""
    found: dict[str, UserModel | str] = {}
    for model in map(declare, specs):
        name = without_folders(model) if isinstance(model, str) else model.title
        if name in found:
            raise FeintError(f"two models are named {name}; drop one, or declare another name for it")
        found[name] = model
    if not found:
        raise FeintError("name at least one model")
    return found


def open_classifiers(specs: Sequence[Any], device: str, precision: str) -> list[Classifier]:
    return [_open(model, device, precision) for model in declare_all(specs).values()]


def _open(model: UserModel | str, device: str, precision: str) -> Classifier:
    classifier: Classifier
    if isinstance(model, UserModel) and model.is_onnx:
        classifier = OnnxClassifier(model, device)
    else:
        from ..training.classifier import TorchClassifier
        from ..training.zoo import load_models

        classifier = TorchClassifier(*load_models([model], device, precision))
    if isinstance(model, UserModel) and model.preprocessing() == UserModel("").preprocessing():
        log.info("%s declares no preprocessing, so it gets RGB in [0, 1] (bytes, if it takes uint8)", model.title)
    if classifier.about.aliases is None and classifier.about.classes == IMAGENET_CLASSES and find_spec("timm"):
        from ..training.zoo import imagenet_aliases

        classifier.about = replace(classifier.about, aliases=imagenet_aliases())
    return classifier


def is_among(model: About, sources: Sequence[str]) -> bool:
    def weights(name: str) -> str:
        return SAME_WEIGHTS.get(name, name).removeprefix("timm/")

    return weights(model.name) in map(weights, sources)
