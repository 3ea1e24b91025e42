"""Finding a model: by its exact timm or transformers name, or as a user's torch module."""

import os
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from ..defenses.user_code import load_object
from ..defenses.user_model import UserModel, declare
from ..submission.errors import FeintError, cause, suggest
from ..submission.images import SIDE
from .folding import fold_batch_norms
from .hardware import choose_device, choose_dtype
from .model import Model


def imagenet_aliases(subset: str = "imagenet-1k") -> list[list[str]]:
    """Each class's words, then all of them together, then its WordNet id."""
    from timm.data import ImageNetInfo

    info = ImageNetInfo(subset)
    return [[*(text := info.label_name_to_description(wnid)).split(", "), text, wnid] for wnid in info.label_names()]


class TimmModel(Model):
    own = False

    def __init__(self, name: str) -> None:
        import timm

        if name not in _timm_tags(name):
            raise FeintError(f"no timm weights named '{name}'; {_timm_hint(name)}")
        network = timm.create_model(name, pretrained=True)
        config = network.pretrained_cfg
        side = config["input_size"][-1] if config.get("fixed_input_size") else SIDE
        super().__init__(network, UserModel(name, name, side, mean=config["mean"], std=config["std"]))
        probe = torch.randn(1, 3, side, side, generator=torch.Generator().manual_seed(0))
        self.network = fold_batch_norms(network, probe)

    def run(self, images: Tensor) -> tuple[Tensor | None, Tensor]:
        features = self.network.forward_features(images)
        return self.network.forward_head(features) if self.network.num_classes else None, features

    def aliases(self) -> list[list[str]] | None:
        from timm.data import infer_imagenet_subset

        subset = infer_imagenet_subset(self.network)
        return imagenet_aliases(subset) if subset else None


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
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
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


def load_model(spec: Any, device: torch.device, dtype: torch.dtype = torch.float32) -> Model:
    """Hub names with a slash are transformers models, and the others timm's. Users' modules stay float32."""
    found = declare(spec)
    try:
        if isinstance(found, UserModel):
            return _users_model(found).to(device).eval()
        model = TransformersModel(found) if "/" in found else TimmModel(found)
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
