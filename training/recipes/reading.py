"""Recipes: short TOML files, checked against typed settings."""

import logging
import tomllib
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field, ValidationError, field_validator, model_validator

from feint.core import formats
from feint.core.errors import FeintError, suggest
from feint.core.files import read_toml
from feint.data.images import SIDE
from feint.models.network_file import GENERATOR, PURIFIER
from feint.training.apr.recipe import SurrogateRecipe
from feint.training.engine.optimizer import OptimizerSettings
from feint.training.engine.schedule import Schedule
from feint.training.engine.settings import Eps
from feint.training.generator.enhance import Enhance
from feint.training.generator.ensemble import EnsembleSettings
from feint.training.generator.losses import Losses
from feint.training.generator.network import NetworkSettings
from feint.training.purifier.recipe import Purify
from feint.training.targeted.recipe import TargetedRecipe

from . import bundled_recipes

log = logging.getLogger(__name__)


class Recipe(Schedule):
    """For a generator or a purifier."""

    eps: Annotated[list[Eps], Field(min_length=1)] = [16]  # levels; each image draws one, and the network is told which
    network: NetworkSettings = NetworkSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    purify: Purify | None = None  # makes the network a purifier
    losses: Losses  # what training lowers
    enhance: Enhance = Enhance()  # changes between the network and the models, in this order
    ensemble: EnsembleSettings

    @field_validator("eps", mode="before")
    @classmethod
    def _allow_one(cls, eps: Any) -> Any:
        return eps if isinstance(eps, list) else [eps]

    @model_validator(mode="after")
    def _need_a_loss(self) -> Self:
        if not any(loss.weight for loss in [*self.losses.bundled().values(), *(self.losses.own or {}).values()]):
            raise ValueError(f"no loss has any weight; add one of {', '.join(Losses.model_fields)}")
        return self

    @property
    def kind(self) -> str:
        return PURIFIER if self.purify else GENERATOR

    def rate(self, step: int) -> float:
        return self.optimizer.rate(step, self.steps)


AnyRecipe = Recipe | SurrogateRecipe | TargetedRecipe
AnyTable = TypeVar("AnyTable", bound=Schedule)


def load_recipe(
    name: str | Path, overrides: Iterable[str] = (), models: Sequence[str] = (), losses: Sequence[str] = ()
) -> AnyRecipe:
    """Read a bundled recipe or a file. Each override is `dotted.key=TOML value`.

    `models` replace the ensemble's, and keep the settings that the recipe has for their names. `losses` name the
    user's functions, which get a weight of 1 unless the recipe has another.
    """
    table = _read(name)
    if models and _kind(table) is SurrogateRecipe:
        raise FeintError(f"recipe {name} trains a surrogate from images alone, so it takes no --models")
    if models:
        try:
            known = {source["name"]: source for source in table.setdefault("ensemble", {}).get("models", [])}
        except (AttributeError, KeyError, TypeError):
            raise FeintError(f"recipe {name}: ensemble.models must be a list of tables, each with a name") from None
        table["ensemble"]["models"] = [known.get(model, {"name": model}) for model in models]
    if losses:
        if _kind(table) is not Recipe:
            raise FeintError(f"recipe {name} has a fixed loss, so it takes no --loss")
        table = _merge({"losses": {"own": {loss: {} for loss in losses}}}, table)
    if table["version"] == 1 and isinstance(table.get("ensemble"), dict) and "size" not in table["ensemble"]:
        log.info("%s is at version 1, so CNNs see 299 px; add version = 2 for each one's own preprocessing", name)
    table = _upgraded(table)
    for override in overrides:
        _apply(override, table)
    return check_recipe(table, f"recipe {name}")


def with_defaults(recipe: AnyTable, other: dict[str, Any], *keys: str, owner: str | None = None) -> AnyTable:
    """Take the dotted keys that `recipe` leaves open from another's table. With an `owner`, the rest must agree."""
    stated = recipe.model_dump(exclude_unset=True)
    for key in keys:
        ours, theirs = (_at(key, table) for table in (stated, other))
        if ours is None and theirs is not None:
            stated = _merge(stated, reduce(lambda value, part: {part: value}, reversed(key.split(".")), theirs))
        elif owner and _merge(theirs, ours) != theirs:
            raise FeintError(f"the recipe's {key} is {ours}, and {owner}'s is {theirs}; remove it from the recipe")
    return recipe.model_validate(stated)


def _read(name: str | Path) -> dict[str, Any]:
    path = bundled_recipes().get(str(name), Path(name))
    if path.suffix.lower() == ".onnx" or any(path.glob("*.safetensors")):
        raise FeintError(f"{name} is a network, not a recipe; to go on from it, name a recipe and add --from {name}")
    if not path.is_file():
        raise FeintError(f"no recipe or file '{name}'; {suggest(str(name), bundled_recipes())}")
    table = {"version": formats.RECIPE if str(name) in bundled_recipes() else 1} | read_toml(path)
    if "base" not in table:
        return table
    base = str(table.pop("base"))
    if base not in bundled_recipes():
        raise FeintError(f"recipe {name}: base '{base}' is not a bundled recipe; {suggest(base, bundled_recipes())}")
    return _merge(_read(base), table)


def _at(key: str, table: Any) -> Any:
    for part in key.split("."):
        table = (table or {}).get(part)
    return table


def _merge(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merge(base.get(key), value) for key, value in changes.items()}


def _kind(table: dict[str, Any]) -> type[AnyRecipe]:
    if "surrogate" in table and not {"losses", "ensemble"} <= table.keys():
        return SurrogateRecipe
    return TargetedRecipe if "tiles" in table and "losses" not in table else Recipe


def _upgraded(table: dict[str, Any]) -> dict[str, Any]:
    """In version 1, hub models saw the whole image at 299 px."""
    if type(table.get("version")) is int:
        formats.check_format(table["version"], formats.RECIPE, "the recipe")
    if table.get("version") != 1:
        return table
    return _merge({"ensemble": {"size": SIDE}} if "ensemble" in table else {}, table) | {"version": 2}


def check_recipe(table: dict[str, Any], origin: str) -> AnyRecipe:
    try:
        return _kind(table).model_validate(_upgraded(table))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] not in ("missing", "value_error"):
            problem += f", not {first['input']!r}"
        raise FeintError(": ".join(filter(None, [origin, key, problem]))) from None


def _apply(override: str, table: Any) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals:
        raise FeintError(f"--set takes KEY=VALUE, not '{override}'")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # the shell has eaten a string's quotes
    *parents, last = key.split(".")
    try:
        for part, inner in zip(parents, [*parents, last][1:], strict=True):
            if isinstance(table, dict) and inner.isdigit() and part not in table:
                raise IndexError
            table = table[int(part)] if isinstance(table, list) else table.setdefault(part, {})
        table[int(last) if isinstance(table, list) else last] = value
    except (AttributeError, IndexError, TypeError, ValueError):
        raise FeintError(f"--set {key}: the recipe has no such place; set the whole list or table") from None
