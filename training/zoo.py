"""Frozen pretrained models, found by their exact timm or transformers name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..submission.errors import FeintError, cause, suggest
from ..submission.images import SIDE
from .folding import fold_batch_norms


@dataclass(frozen=True)
class Outputs:
    """What a model makes of a batch, in float32."""

    logits: Tensor | None  # None for a model without classes
    features: Tensor  # the map before the last pooling
    layers: list[Tensor]  # the outputs of the layers that were asked for


@dataclass(frozen=True)
class Preprocessing:
    side: int
    mean: Sequence[float]
    std: Sequence[float]


class Model(nn.Module):
    """Takes RGB in [0, 1] at any size. Its resize and normalisation live inside it."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, network: nn.Module, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.name, self.side = name, preprocessing.side
        self.network: Any = network.eval().requires_grad_(False)
        self.dtype = torch.float32
        self.seen: list[Tensor] = []
        self.head: nn.Module | None = None  # replaces the network's own logits
        self.register_buffer("mean", torch.tensor(preprocessing.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(preprocessing.std).view(3, 1, 1))

    def train(self, mode: bool = True) -> "Model":
        """Stay in evaluation mode, so that no caller can move the batch-norm statistics."""
        return super().train(False)

    def watch(self, layers: Sequence[str]) -> None:
        """From now on, also return what these layers put out."""
        known = dict(self.network.named_modules())
        for layer in layers:
            if layer not in known:
                shallow = (name for name in known if name and name.count(".") <= max(1, layer.count(".")))
                raise FeintError(f"{self.name} has no layer '{layer}'; {suggest(layer, shallow)}")
            # A copy, because the next layer may work in place.
            known[layer].register_forward_hook(
                lambda _, __, out: self.seen.append(out.to(torch.float32, copy=True))
            )

    def forward(self, images: Tensor) -> Outputs:
        if images.shape[-2:] != (self.side, self.side):
            images = F.interpolate(images, (self.side, self.side), mode="bilinear", antialias=True)
        logits, features = self.run(
            ((images - self.mean) / self.std).to(self.dtype, memory_format=torch.channels_last)
        )
        if self.head is not None:
            logits = self.head(features)
        layers, self.seen = self.seen, []
        return Outputs(None if logits is None else logits.float(), features.float(), layers)

    def run(self, images: Tensor) -> tuple[Tensor | None, Tensor]:
        """Logits and last features of normalised images."""
        raise NotImplementedError


class TimmModel(Model):
    def __init__(self, name: str) -> None:
        import timm

        if not timm.is_model(name):
            raise FeintError(f"no timm model '{name}'; {_timm_hint(name)}")
        if name not in timm.list_pretrained(name.partition(".")[0] + ".*"):
            raise FeintError(f"'{name}' does not name exact weights; {_timm_hint(name)}")
        network = timm.create_model(name, pretrained=True).eval()
        config = network.pretrained_cfg
        side = config["input_size"][-1] if config.get("fixed_input_size") else SIDE
        probe = torch.randn(1, 3, side, side, generator=torch.Generator().manual_seed(0))
        super().__init__(
            name, fold_batch_norms(network, probe), Preprocessing(side, config["mean"], config["std"])
        )

    def run(self, images: Tensor) -> tuple[Tensor | None, Tensor]:
        features = self.network.forward_features(images)
        return self.network.forward_head(features) if self.network.num_classes else None, features


def _timm_hint(name: str) -> str:
    import timm

    tags = timm.list_pretrained(name.partition(".")[0] + ".*")
    if tags and "." not in name:
        return f"choose from {', '.join(tags)}"
    hint = suggest(name, tags or timm.list_pretrained())
    return (
        hint
        if tags or hint.endswith("?")
        else "names look like resnet18.a1_in1k or google/vit-base-patch16-224"
    )


class TransformersModel(Model):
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
        mean, std = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else ([0.0] * 3, [1.0] * 3)
        )
        super().__init__(name, network, Preprocessing(side, mean, std))
        network.base_model.register_forward_hook(lambda _, __, out: self.seen.append(out[0]))

    def run(self, images: Tensor) -> tuple[Tensor | None, Tensor]:
        output = self.network(pixel_values=images)
        return getattr(output, "logits", None), self.seen.pop()


def load_model(name: str, device: torch.device, dtype: torch.dtype = torch.float32) -> Model:
    """Names with a slash are transformers models, and the others timm's."""
    try:
        model = TransformersModel(name) if "/" in name else TimmModel(name)
    except FeintError:
        raise
    except Exception as error:  # the hub's client and both libraries raise many kinds
        raise FeintError(f"cannot load model {name}: {cause(error)}") from error
    model.dtype = dtype
    model.network.to(dtype=dtype, memory_format=torch.channels_last)
    return model.to(device).eval()
