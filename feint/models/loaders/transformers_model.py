"""A transformers model, from the hub or from a folder that `save_pretrained` wrote."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from feint.core.errors import FeintError, cause
from feint.core.torch_runtime import keep_random_state
from feint.data.classes import IMAGENET_CLASSES
from feint.models.classifier import Origin, imagenet_names
from feint.models.declaration import UserModel
from feint.models.torch_model import TorchModel

from .processor import read_processor


@contextmanager
def _quietly() -> Iterator[None]:
    logging = transformers.logging
    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()


def from_pretrained(declared: UserModel, auto_class: str | None = None) -> tuple[Any, Any, Origin]:
    """The network in float32, its image processor and its origin. By default it has a head if it was saved with one."""
    path, options = str(declared.path), {"trust_remote_code": False}
    with _quietly(), keep_random_state():
        try:
            config = transformers.AutoConfig.from_pretrained(path, **options)
        except OSError as error:
            remedy = "check the name, or give the path of a folder that its save_pretrained() wrote"
            raise FeintError(f"cannot load model {path} ({cause(error)}); {remedy}") from error
        classifies = any("ForImageClassification" in kind for kind in config.architectures or ())
        auto_class = auto_class or ("AutoModelForImageClassification" if classifies else "AutoModel")
        loader = getattr(transformers, auto_class)
        network, report = loader.from_pretrained(path, dtype=torch.float32, output_loading_info=True, **options)
        processor = transformers.AutoImageProcessor.from_pretrained(path, **options)
    if auto_class != "AutoModel" and (missing := sorted(report["missing_keys"])):
        raise FeintError(f"{declared.title} has no stored weights for {missing[0]}, so its answers would be random")
    return network.eval(), processor, "file" if Path(path).is_dir() else "hub"


class TransformersModel(TorchModel):
    def __init__(self, declared: UserModel) -> None:
        network, processor, origin = from_pretrained(declared)
        if "ForImageClassification" not in type(network).__name__:
            network = getattr(network, "vision_model", network)  # the image tower of a model such as CLIP
        published = read_processor(declared.title, processor)
        if getattr(network.config, "num_channels", 3) == 1:
            published = replace(published, grey=True, mean=published.mean[:1], std=published.std[:1])
        super().__init__(declared, network, published, origin)
        self.any_size = not hasattr(network.config, "patch_size")
        if network.base_model is not network:
            network.base_model.register_forward_hook(lambda _, __, out: self.seen.append(out[0]))
        if declared.size:
            self.probe()  # it may take no other size

    def run(self, inputs: Tensor) -> tuple[Tensor | None, Tensor]:
        output = self.network(pixel_values=inputs)
        return getattr(output, "logits", None), output[
            0
        ] if self.network.base_model is self.network else self.seen.pop()

    def unfuse_attention(self) -> None:
        self.network.set_attn_implementation("eager")

    def published_classes(self) -> list[list[str]] | None:
        names = [name for _, name in sorted(self.network.config.id2label.items())]
        if len(names) == IMAGENET_CLASSES and names[0].startswith("tench"):
            return imagenet_names()
        return None if names[0] == "LABEL_0" else [[*dict.fromkeys([*name.split(", "), name])] for name in names]
