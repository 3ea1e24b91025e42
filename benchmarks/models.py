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

# Nothing that ships has trained against these.
HELD_OUT = (
    "inception_v4.tf_in1k",
    "resnet18.a1_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "google/vit-base-patch16-224",
)
SOURCES = (
    "inception_v3.tv_in1k",
    "resnet50.a1_in1k",
    "densenet121.tv_in1k",
    "mobilenetv2_100.ra_in1k",
    "deit_tiny_patch16_224.fb_in1k",
)
# The ATN paper's seven black-box models. Its ensemble adds SENet-154, PNASNet and DenseNet-121.
ATN_VICTIMS = (
    "inception_v4.tf_in1k",
    "inception_resnet_v2.tf_in1k",
    "polynet.in1k",
    "nasnetalarge.tf_in1k",
    "resnetv2_101.a1h_in1k",
    "inception_v3.ens3_adv",
    "inception_v3.ens4_adv",
)
ATN_MODELS = (SOURCES[0], *ATN_VICTIMS, "legacy_senet154.in1k", "pnasnet5large.tf_in1k", "densenet121.tv_in1k")
APR_CNNS = (
    "vgg19.tv_in1k",
    "inception_v3.tv_in1k",
    "resnet152.tv_in1k",
    "densenet121.tv_in1k",
    "legacy_senet154.in1k",
    "wide_resnet50_2.tv_in1k",
    "mobilenetv2_100.ra_in1k",
)
APR_TRANSFORMERS = (
    "deit_tiny_patch16_224.fb_in1k",
    "deit_small_patch16_224.fb_in1k",
    "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    "vit_small_patch16_224.augreg_in21k_ft_in1k",
)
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
