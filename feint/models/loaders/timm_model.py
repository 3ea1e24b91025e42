"""A timm model, with weights from the hub or from a file."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import timm
import torch
from timm.data import infer_imagenet_subset, resolve_data_config
from torch import Tensor

from feint.core.errors import FeintError, cause, suggest
from feint.core.torch_runtime import keep_random_state
from feint.data.classes import IMAGENET_CLASSES
from feint.models.catalog import FILES_ONLY, MOBILENET
from feint.models.classifier import Origin, imagenet_names
from feint.models.declaration import UserModel
from feint.models.folding import fold_batch_norms
from feint.models.preprocessing import Preprocessing
from feint.models.torch_model import TorchModel

from .weights_file import StoredWeights, find_weights, how_to_supply

FITS: dict[str, Any] = {"center": "cover", "squash": "squash", "border": "contain"}
WIDEST_EMBEDDING = 2048


def timm_preprocessing(pretrained_cfg: dict[str, Any]) -> Preprocessing:
    """What `timm.data.create_transform` does at evaluation."""
    config = resolve_data_config(pretrained_cfg=pretrained_cfg)
    _, height, width = config["input_size"]
    fit, mean = FITS[config["crop_mode"]], tuple(config["mean"])
    return Preprocessing(
        size=(height, width),
        box=(math.floor(height / config["crop_pct"]), math.floor(width / config["crop_pct"])),
        fit=fit,
        interpolation=config["interpolation"],
        fill=tuple(round(255 * value) * (fit == "contain") for value in mean),
        mean=mean,
        std=tuple(config["std"]),
    )


class TimmModel(TorchModel):
    def __init__(self, declared: UserModel, network: Any, published: Preprocessing, origin: Origin) -> None:
        super().__init__(declared, network.eval(), published, origin)
        self.any_size = not network.pretrained_cfg.get("fixed_input_size")
        self.has_classes = bool(declared.classes) or network.num_classes not in _embedding_widths(network)
        self.network = fold_batch_norms(network, self.normalise(self.example()).contiguous())

    def run(self, inputs: Tensor) -> tuple[Tensor | None, Tensor]:
        features = self.network.forward_features(inputs)
        logits = self.network.forward_head(features) if self.has_classes else None
        return logits, features if isinstance(features, Tensor) else features[-1]  # some have several branches

    def unfuse_attention(self) -> None:
        for module in self.network.modules():
            if hasattr(module, "fused_attn"):
                module.fused_attn = False

    def published_classes(self) -> list[list[str]] | None:
        subset = infer_imagenet_subset({"num_classes": self.network.num_classes})
        return imagenet_names(subset) if subset else None


def _embedding_widths(network: Any) -> set[int]:
    """timm gives an image tower's projection, such as CLIP's, as its classes. Real heads have 1,000 or far more."""
    widths = {timm.get_pretrained_cfg(tag).num_classes for tag in _tags(network.pretrained_cfg["architecture"])}
    return {0} | {width for width in widths if width != IMAGENET_CLASSES and width <= WIDEST_EMBEDDING}


def load(declared: UserModel) -> TorchModel:
    name, file = find_weights(str(declared.path))
    origin: Origin = "hub" if name == declared.path else "file"
    if name.partition(".")[0] == "polynet":
        from .polynet import PolyNet

        return PolyNet(declared, file, origin)
    if name == MOBILENET:
        from .mobilenet import MobileNet

        return MobileNet(declared, file, origin)
    return TimmModel(declared, *open_network(declared), origin)


@keep_random_state()
def open_network(declared: UserModel) -> tuple[Any, Preprocessing]:
    """As timm builds it, and with its publisher's preprocessing."""
    name, file = find_weights(str(declared.path))
    return _from_file(declared, name, file) if file else _from_hub(declared, name)


def _create(declared: UserModel, name: str, **options: Any) -> Any:
    if declared.size and getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
        options["img_size"] = declared.size if isinstance(declared.size, int) else tuple(declared.size)
    return timm.create_model(name, **options)


def _from_hub(declared: UserModel, name: str) -> tuple[Any, Preprocessing]:
    if name not in _tags(name):
        raise FeintError(
            f"no timm weights named '{name}'; {how_to_supply(name) if name in FILES_ONLY else _hint(name)}"
        )
    try:
        network = _create(declared, name, pretrained=True)
    except Exception as error:  # the hub's client raises many kinds
        raise FeintError(f"cannot download {name} ({cause(error)}); {how_to_supply(name)}") from error
    return network, timm_preprocessing(network.pretrained_cfg)


def _from_file(declared: UserModel, name: str, file: Path) -> tuple[Any, Preprocessing]:
    """With the preprocessing of the tag, or of the architecture if timm does not know the tag."""
    architecture = name.partition(".")[0]
    if not timm.is_model(architecture):
        raise FeintError(
            f"{file} holds weights, not a model; name it after its timm architecture, "
            f"as in resnet50.mine{file.name.removeprefix(name)}, or load it in a function and pass FILE.py:FUNCTION"
        )
    name = name if name in _tags(name) else architecture
    network = _create(declared, name)
    config, stored = network.pretrained_cfg, StoredWeights(file, network, declared)
    heads, stems = ([keys] if isinstance(keys, str) else keys for keys in (config["classifier"], config["first_conv"]))
    classes = len(stored.tensors.get(f"{heads[0]}.weight", ()))
    if classes == IMAGENET_CLASSES + 1 != len(declared.classes or ()):  # TensorFlow's first class is a blank
        stored.tensors |= {key: tensor[1:] for key, tensor in stored.tensors.items() if key.rpartition(".")[0] in heads}
        classes -= 1
    grey = stored.tensors.get(f"{stems[0]}.weight", torch.empty(0)).shape[1:2] == (1,)
    if grey or classes != network.num_classes:
        network = _create(declared, name, num_classes=classes, in_chans=1 if grey else 3)
    stored.load_into(network)
    published = replace(timm_preprocessing(config), grey=grey, **stored.normalisation)
    if grey and len(published.overridden_by(declared).mean + published.overridden_by(declared).std) > 2:
        raise FeintError(f"{file} takes grey images; declare its mean and std in a TOML file, as in mean = [0.5]")
    return network, published


def _tags(name: str) -> list[str]:
    return list(timm.list_pretrained(name.partition(".")[0] + ".*"))


def _hint(name: str) -> str:
    tags = _tags(name)
    if tags and "." not in name:
        return f"choose from {', '.join(tags)}"
    hint = suggest(name, tags or timm.list_pretrained())
    return hint if tags or hint.endswith("?") else "names look like resnet18.a1_in1k or google/vit-base-patch16-224"
