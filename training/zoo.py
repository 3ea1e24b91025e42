"""Finding a model: by its exact timm or transformers name, or as a user's torch module."""

import os
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..defenses.user_code import load_object
from ..defenses.user_model import SURROGATE, WEIGHTS, UserModel, declare, without_folders
from ..submission.classes import IMAGENET_CLASSES
from ..submission.errors import FeintError, cause, missing_extra, suggest
from ..submission.images import SIDE
from . import FILES_ONLY
from .apr.surrogates import SurrogateModel
from .folding import fold_batch_norms
from .hardware import choose_device, choose_dtype
from .local_weights import find_weights, fit_weights, how_to_supply, read_weights
from .model import Model


def imagenet_aliases(subset: str = "imagenet-1k") -> list[list[str]]:
    """Each class's words, then all of them together, then its WordNet id."""
    from timm.data import ImageNetInfo

    info = ImageNetInfo(subset)
    return [[*(text := info.label_name_to_description(wnid)).split(", "), text, wnid] for wnid in info.label_names()]


class TimmModel(Model):
    own = False

    def __init__(self, name: str, network: Any) -> None:
        config = network.pretrained_cfg
        side = config["input_size"][-1] if config.get("fixed_input_size") else SIDE
        super().__init__(network, UserModel(name, name, side, mean=config["mean"], std=config["std"]))
        probe = torch.randn(1, 3, side, side, generator=torch.Generator().manual_seed(0))
        self.network = fold_batch_norms(network, probe)

    def run(self, images: Tensor) -> tuple[Tensor | None, Tensor]:
        features = self.network.forward_features(images)
        return self.network.forward_head(features) if self.network.num_classes else None, features

    def unfuse_attention(self) -> None:
        for module in self.network.modules():
            if hasattr(module, "fused_attn"):
                module.fused_attn = False

    def aliases(self) -> list[list[str]] | None:
        from timm.data import infer_imagenet_subset

        subset = infer_imagenet_subset({"num_classes": self.network.num_classes})
        return imagenet_aliases(subset) if subset else None


def _from_hub(name: str) -> Any:
    import timm

    if name not in _timm_tags(name):
        remedy = how_to_supply(name) if name in FILES_ONLY else _timm_hint(name)
        raise FeintError(f"no timm weights named '{name}'; {remedy}")
    try:
        return timm.create_model(name, pretrained=True)
    except Exception as error:  # the hub's client raises many kinds
        raise FeintError(f"cannot download {name} ({cause(error)}); {how_to_supply(name)}") from error


def _from_file(name: str, file: Path) -> Any:
    """With the preprocessing of the tag, or of the architecture if timm does not know the tag."""
    import timm

    architecture = name.partition(".")[0]
    if not timm.is_model(architecture):
        raise FeintError(
            f"{file} holds weights, not a model; name it after its timm architecture, "
            f"as in resnet50.mine{file.suffix}, or load it in a function and pass FILE.py:FUNCTION"
        )
    network = timm.create_model(name if name in _timm_tags(name) else architecture)
    weights = read_weights(file, network)
    head = network.pretrained_cfg["classifier"]
    heads = [head] if isinstance(head, str) else head
    classes = len(weights.get(f"{heads[0]}.weight", range(network.num_classes)))
    if classes == IMAGENET_CLASSES + 1:  # TensorFlow's first class is a blank
        weights |= {key: tensor[1:] for key, tensor in weights.items() if key.rpartition(".")[0] in heads}
    elif classes != network.num_classes:
        network.reset_classifier(classes)
    fit_weights(file, weights, network)
    return network


class PolyNet(Model):
    """From pretrainedmodels, whose download is not secure, so the weights come from a file."""

    own = False

    def __init__(self, name: str, file: Path | None) -> None:
        if file is None:
            raise FeintError(f"{name} does not download; {how_to_supply(name)}")
        try:
            from pretrainedmodels.models.polynet import PolyNet, pretrained_settings
        except ModuleNotFoundError as error:
            raise missing_extra("polynet", error) from error
        network, config = PolyNet(), pretrained_settings["polynet"]["imagenet"]
        fit_weights(file, read_weights(file, network), network)
        super().__init__(network, UserModel(name, name, SIDE, mean=config["mean"], std=config["std"]))

    def run(self, images: Tensor) -> tuple[Tensor | None, Tensor]:
        features = self.network.features(images)
        return self.network.last_linear(features.mean((2, 3))), features  # its own pooling needs 331 px

    def aliases(self) -> list[list[str]] | None:
        return imagenet_aliases()


def _timm_tags(name: str) -> list[str]:
    import timm

    return list(timm.list_pretrained(name.partition(".")[0] + ".*"))


def _timm_hint(name: str) -> str:
    import timm

    tags = _timm_tags(name)
    if tags and "." not in name:
        return f"choose from {', '.join(tags)}"
    hint = suggest(name, tags or timm.list_pretrained())
    return hint if tags or hint.endswith("?") else "names look like resnet18.a1_in1k or google/vit-base-patch16-224"


class TransformersModel(Model):
    own = False

    def __init__(self, name: str) -> None:
        import transformers

        transformers.logging.disable_progress_bar()
        try:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        except OSError as error:
            remedy = "check the name, or give the path of a folder that its save_pretrained() wrote"
            raise FeintError(f"cannot load model {name} ({cause(error)}); {remedy}") from error
        classifies = any("ForImageClassification" in kind for kind in config.architectures or ())
        loader = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
        network = loader.from_pretrained(name, trust_remote_code=False)
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        size = dict(processor.crop_size if getattr(processor, "do_center_crop", False) else processor.size)
        side = (size.get("height") or size["shortest_edge"]) if hasattr(config, "patch_size") else SIDE
        normalisation = {"mean": processor.image_mean, "std": processor.image_std} if processor.do_normalize else {}
        super().__init__(network, UserModel(name, name, side, **normalisation))
        network.base_model.register_forward_hook(lambda _, __, out: self.seen.append(out[0]))

    def run(self, images: Tensor) -> tuple[Tensor | None, Tensor]:
        output = self.network(pixel_values=images)
        return getattr(output, "logits", None), self.seen.pop()

    def unfuse_attention(self) -> None:
        self.network.set_attn_implementation("eager")

    def aliases(self) -> list[list[str]] | None:
        names = [name for _, name in sorted(self.network.config.id2label.items())]
        if len(names) == 1000 and names[0].startswith("tench"):
            return imagenet_aliases()
        return None if names[0] == "LABEL_0" else [[name] for name in names]


def _users_model(declared: UserModel) -> Model:
    if declared.is_onnx:
        raise FeintError(f"{declared.title} is an ONNX file, which gives no gradients; pass the torch module")
    found = declared.model
    if isinstance(found, str | os.PathLike):
        found = load_object(os.fspath(found), lambda thing: thing if isinstance(thing, nn.Module) else thing())
    if not isinstance(found, nn.Module):
        raise FeintError(f"model {declared.title} is not a torch module")
    return Model(deepcopy(found).float(), declared)  # the caller's module stays as it is


def _named_model(text: str) -> Model:
    if text.startswith(SURROGATE):
        return SurrogateModel(without_folders(text), Path(text.removeprefix(SURROGATE)))
    if "/" in text and not text.lower().endswith(WEIGHTS):
        return TransformersModel(text)
    name, file = find_weights(text)
    model: Model
    if name.partition(".")[0] == "polynet":
        model = PolyNet(name, file)
    else:
        model = TimmModel(name, _from_file(name, file) if file else _from_hub(name))
    if name != text:
        model.name, model.origin = without_folders(text), "file"
    return model


def load_model(spec: Any, device: torch.device, dtype: torch.dtype = torch.float32) -> Model:
    """Hub names with a slash are transformers models, and the others timm's. Users' modules stay float32."""
    found = declare(spec)
    try:
        if isinstance(found, UserModel):
            return _users_model(found).to(device).eval()
        model = _named_model(found)
    except FeintError:
        raise
    except Exception as error:  # the hub's client, both libraries and users' code raise many kinds
        raise FeintError(f"cannot load model {getattr(found, 'name', found) or spec}: {cause(error)}") from error
    model.dtype = dtype
    model.network.to(dtype=dtype, memory_format=torch.channels_last)
    return model.to(device).eval()


def load_models(specs: Iterable[Any], device: str, precision: str) -> list[Model]:
    place = choose_device(device)
    return [load_model(spec, place, choose_dtype(precision, place)) for spec in specs]
