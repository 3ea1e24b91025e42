"""The files that let a packed attack refine: its models' weights, and its time limit."""

import json
from collections.abc import Sequence
from typing import Any

import safetensors.torch
import torch

from feint.attacks.clock import Clock
from feint.core import formats
from feint.core.errors import FeintError
from feint.data.classes import IMAGENET_CLASSES
from feint.models.declaration import UserModel, declare_all
from feint.models.loaders.timm_model import open_network
from feint.models.loaders.weights_file import find_weights

from .pack import Files
from .run_attack import REFINEMENT


def refinement_files(models: Sequence[Any], time_limit: float) -> Files:
    """Kernels are stored in float16, which halves the archive."""
    files, names = {}, []
    Clock(time_limit)  # checks it
    for declared in declare_all(models):
        if declared.kind != "timm" or declared != UserModel(declared.model):
            raise FeintError(
                f"a packed attack refines on timm models, by name or weights file, and not on {declared.title}"
            )
        network, published = open_network(declared)
        if network.num_classes != IMAGENET_CLASSES:
            raise FeintError(
                f"the competition has {IMAGENET_CLASSES} classes, and {declared.title} has {network.num_classes}"
            )
        tensors = {key: (t.half() if t.ndim > 1 else t).contiguous() for key, t in network.state_dict().items()}
        tensors |= {"normalize.mean": torch.tensor(published.mean), "normalize.std": torch.tensor(published.std)}
        names.append(find_weights(str(declared.path))[0])
        files[f"weights/{names[-1]}.safetensors"] = safetensors.torch.save(tensors)
    settings = {"format": formats.ARCHIVE, "models": names, "time_limit": time_limit}
    return files | {REFINEMENT: json.dumps(settings, indent=2).encode()}
