"""Weights from a file named ARCHITECTURE.TAG.safetensors (or .pth, and so on). Reading one runs no code."""

import argparse
import logging
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from feint.core.errors import FeintError, cause
from feint.models.declaration import WEIGHTS, UserModel

log = logging.getLogger(__name__)

FOLDER = "FEINT_WEIGHTS"
TRAINING_ONLY = ("AuxLogits.", "aux1.", "aux2.")  # Inception's further heads
RECORDS = r"loss|criterion|acc|metric|hist|sched|scaler|rng|random|callbacks|loops"  # of training
NORMALISER = {"mean": r"(^|[._])(mean|mu)s?$", "std": r"(^|[._])(std|sigma)s?$"}


def find_weights(name: str) -> tuple[str, Path | None]:
    """The model's ARCHITECTURE.TAG, and its file: the one named, or one in the weights folder."""
    if ending := next((ending for ending in WEIGHTS if name.lower().endswith(ending)), None):
        if not Path(name).is_file():
            raise FeintError(f"{name} does not exist")
        return Path(name).name[: -len(ending)], Path(name)
    files = (Path(os.environ[FOLDER], name + ending) for ending in WEIGHTS if os.environ.get(FOLDER))
    return name, next((file for file in files if file.is_file()), None)


def how_to_supply(name: str) -> str:
    return f"save its weights as {name}.safetensors or {name}.pth in a folder, and set {FOLDER} to that folder"


class StoredWeights:
    """A network's tensors, out of whatever a training script had put around them.

    A tensor that was saved with the network is never passed over: it is used, or it is named in an error.
    """

    def __init__(self, file: Path, network: nn.Module, declared: UserModel) -> None:
        self.file, self.declared = file, declared
        tables = dict(_tables(_read(file)))
        stored = {place + key: tensor for place, table in tables.items() for key, tensor in table.items()}
        prefix, *copies = self._prefixes(stored, list(network.state_dict()))
        wanted = {prefix + key for key in network.state_dict()}
        normalisers = {key: t for key, t in stored.items() if key not in wanted and _normalises(key, t)}
        self.normalisation = self._normalisation(normalisers)
        self.tensors = _under(prefix, {key: tensor for key, tensor in stored.items() if key not in normalisers})
        home = max((place for place in tables if prefix.startswith(place)), key=len)
        beside = [key for key, tensor in stored.items() if key.removeprefix(home) in tables[home] or _acts(key, tensor)]
        others = [key for key in beside if not key.startswith((*filter(None, [prefix, *copies]), *normalisers))]
        if not declared.weights and (others := [key for key in others if prefix or key not in tables[home]]):
            raise FeintError(
                f"{file} also holds {_some(others)}, which the architecture has no place for; load the model in a "
                f'function and pass FILE.py:FUNCTION, or declare weights = "{prefix[:-1]}" to go without them'
            )

    def _prefixes(self, stored: dict[str, Tensor], keys: list[str]) -> list[str]:
        """Where the network's tensors stand, and any equal copies of them."""
        starts = sorted((key.removesuffix(keys[0]) for key in stored if f".{key}".endswith(f".{keys[0]}")), key=len)
        # "conv1.weight" also ends the names of deeper layers, under which few of the other names stand.
        found = [prefix for prefix in starts if sum(prefix + key in stored for key in keys) > len(keys) / 2]
        if not found:
            raise self._misfit(f"it lacks {next(key for key in keys if ''.join(starts[:1]) + key not in stored)}")
        choices = " or ".join(f'"{prefix[:-1]}"' for prefix in found)
        if self.declared.weights is not None:
            found = [prefix for prefix in found if prefix.startswith(f"{self.declared.weights}.".lstrip("."))]
        first, *others = [_under(prefix, stored) for prefix in found] or [{}]
        if not first or not all(
            o.keys() == first.keys() and all(torch.equal(o[k], first[k]) for k in o) for o in others
        ):
            raise FeintError(
                f"{self.file} leaves open which weights to take; in a TOML file, declare weights = {choices}"
            )
        return found

    def _normalisation(self, normalisers: dict[str, Tensor]) -> dict[str, Any]:
        """The mean and std of a normaliser that was saved beside the network."""
        if not normalisers or (self.declared.mean and self.declared.std):
            return {}
        found = {
            name: {tuple(t.flatten().tolist()) for key, t in normalisers.items() if re.search(pattern, key)}
            for name, pattern in NORMALISER.items()
        }
        in_unit_range = all(0 <= tensor.min() <= tensor.max() <= 1 for tensor in normalisers.values())
        if not in_unit_range or any(len(values) != 1 for values in found.values()):
            raise FeintError(
                f"{self.file} also holds {_some(list(normalisers))}; in a TOML file, declare the model's mean and std, "
                "and scale = 255 if it takes levels"
            )
        log.info("%s is normalised by its own %s", self.declared.title, _some(list(normalisers)))
        return {name: values.pop() for name, values in found.items()}

    def load_into(self, network: nn.Module) -> None:
        tensors = {key: tensor for key, tensor in self.tensors.items() if not key.startswith(TRAINING_ONLY)}
        try:
            outcome = network.load_state_dict(tensors, strict=False)
        except RuntimeError as error:
            raise self._misfit(str(error).splitlines()[1].strip()) from error
        if outcome.missing_keys:
            raise self._misfit(f"it lacks {outcome.missing_keys[0]}")
        if outcome.unexpected_keys:
            raise self._misfit(f"{outcome.unexpected_keys[0]} is left over")

    def _misfit(self, problem: str) -> FeintError:
        return FeintError(f"{self.file} does not fit the architecture that its name gives: {problem}")


class _Inert:
    """Stands in for each class or function that a checkpoint names, such as its options', so that none is run."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def _read(file: Path) -> Any:
    try:
        if file.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(file)
        named = torch.serialization.get_unsafe_globals_in_checkpoint(file) if zipfile.is_zipfile(file) else []
        with torch.serialization.safe_globals([argparse.Namespace, *((_Inert, name) for name in named)]):
            content = torch.load(file, "cpu", weights_only=True)
    except Exception as error:  # torch and safetensors raise many kinds
        reason = "it holds more than tensors" if "eights only" in str(error) else cause(error)
        raise FeintError(f"cannot read {file}: {reason}; save the model's state_dict() alone") from error
    if not isinstance(content, Mapping | list | tuple):
        raise FeintError(f"cannot read {file}: it holds a pickled object; save the model's state_dict() alone")
    return content


def _tables(content: Any, place: str = "") -> Iterator[tuple[str, dict[str, Tensor]]]:
    """The tensors of each nested dictionary or list, with its dotted name. An optimiser's are left out."""
    entries = {
        str(key): value for key, value in (content.items() if isinstance(content, Mapping) else enumerate(content))
    }
    if "param_groups" in entries:
        return
    lists = {key: torch.tensor(value) for key, value in entries.items() if key in NORMALISER and _are_floats(value)}
    yield place, {key: value for key, value in entries.items() if isinstance(value, Tensor)} | lists
    for key, value in entries.items():
        if isinstance(value, Mapping | list | tuple):
            yield from _tables(value, f"{place}{key}.")


def _are_floats(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(type(each) is float for each in value)


def _acts(key: str, tensor: Tensor) -> bool:
    """Whether a tensor from outside the network's own table could change its answers."""
    return tensor.is_floating_point() and tensor.ndim > 0 and not re.search(RECORDS, key.lower())


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}


def _normalises(key: str, tensor: Tensor) -> bool:
    return tensor.numel() in (1, 3) and tensor.ndim > 0 and any(re.search(end, key) for end in NORMALISER.values())


def _some(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")
