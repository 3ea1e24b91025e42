"""Weights from a file named ARCHITECTURE.TAG.safetensors (or .pth, .pt, .ckpt). Reading one runs no code."""

import os
from pathlib import Path

from torch import Tensor, nn

from ..defenses.user_model import WEIGHTS
from ..submission.errors import FeintError, cause

FOLDER = "FEINT_WEIGHTS"
UNUSED = ("AuxLogits.",)  # Inception's second head, for training only


def find_weights(name: str) -> tuple[str, Path | None]:
    """The model's ARCHITECTURE.TAG, and its file: the one named, or one in the weights folder."""
    if name.lower().endswith(WEIGHTS):
        if not Path(name).is_file():
            raise FeintError(f"{name} does not exist")
        return Path(name).stem, Path(name)
    files = (Path(os.environ[FOLDER], name + ending) for ending in WEIGHTS if os.environ.get(FOLDER))
    return name, next((file for file in files if file.is_file()), None)


def how_to_supply(name: str) -> str:
    return f"save its weights as {name}.safetensors or {name}.pth in a folder, and set {FOLDER} to that folder"


def read_weights(file: Path, network: nn.Module) -> dict[str, Tensor]:
    """The file's tensors under the network's names, out of whatever wrapper a training script had put around it."""
    from timm.models import load_state_dict

    try:
        state = load_state_dict(str(file), weights_only=True)
    except Exception as error:  # torch and safetensors raise many kinds
        reason = "it holds more than tensors" if "eights only" in str(error) else cause(error)
        raise FeintError(f"cannot read {file}: {reason}; save the model's state_dict() alone") from error
    first = next(iter(network.state_dict()))
    prefix = min((key.removesuffix(first) for key in state if key.endswith(first)), key=len, default="")
    found = {key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)}
    return {key: tensor for key, tensor in found.items() if not key.startswith(UNUSED)}


def fit_weights(file: Path, weights: dict[str, Tensor], network: nn.Module) -> None:
    try:
        outcome = network.load_state_dict(weights, strict=False)
    except RuntimeError as error:
        problem = str(error).splitlines()[1].strip()
    else:
        problems = [f"it lacks {key}" for key in outcome.missing_keys]
        problem = next(iter(problems + [f"{key} is left over" for key in outcome.unexpected_keys]), "")
    if problem:
        raise FeintError(f"{file} does not fit the architecture that its name gives: {problem}")
