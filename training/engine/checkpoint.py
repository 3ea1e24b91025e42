"""A run folder's checkpoint: tensors and JSON in one safetensors file, so that opening it runs no code."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from torch import Tensor, nn

from feint.core import formats
from feint.core.errors import FeintError, cause
from feint.core.files import write_whole
from feint.models.declaration import public_name
from feint.models.network_file import Card, Provenance
from feint.training.generator.network import Network
from feint.training.recipes.reading import Recipe, check_recipe

from .optimizer import Optimizer
from .schedule import Schedule

NAME = "checkpoint.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    recipe: Schedule
    step: int  # steps done
    provenance: Provenance
    parts: dict[str, dict[str, Tensor]]  # the network, its optimiser, and any filter with its own

    @property
    def sources(self) -> list[str]:
        """The models that it trained against, under names that hold no folders."""
        listed = [source["name"] for source in self.recipe.table().get("ensemble", {}).get("models", ())]
        return [public_name(name) for name in self.provenance.get("sources", listed)]

    def card(self) -> Card:
        """What an exported file says of itself. It travels, so it names models and runs without their folders."""
        table = self.recipe.table()
        models = table.get("ensemble", {}).get("models", [])
        public = dict(zip((source["name"] for source in models), self.sources, strict=False))
        for source in models:
            source |= {key: public[source[key]] for key in ("name", "classes_from") if key in source}
        if used := table.get("enhance", {}).get("filter"):
            used["run"] = Path(used["run"]).name
        for member in table.get("purify", {}).get("pool", ()):
            member |= {key: Path(member[key]).name for key in ("generator", "folder") if key in member}
            member |= {"models": [*map(public_name, member["models"])]} if "models" in member else {}
        eps = table.get("eps", [])
        return {
            "format": formats.CARD,
            "kind": self.recipe.kind,
            "precision": "float32",
            "eps": sorted({*eps}) if isinstance(eps, list) else [eps],
            "steps": self.step,
            "seed": self.recipe.seed,
            **self.provenance,
            "sources": self.sources,
            "recipe": table,
            "notes": "",
        }

    def restore(self, parts: Mapping[str, nn.Module | Optimizer]) -> None:
        try:
            for name, part in parts.items():
                part.load_state_dict(self.parts.get(name, {}))
        except RuntimeError as error:
            raise FeintError(f"the checkpoint's weights do not fit its recipe: {cause(error)}") from error

    def load_network(self) -> Network:
        """Of a generator or a purifier."""
        assert isinstance(self.recipe, Recipe)
        network = Network(self.recipe.network, self.recipe.eps)
        self.restore({"network": network})
        return network.eval()

    def save(self, run: Path) -> None:
        parts = self.parts
        tensors = {f"{part}/{key}": t.cpu().contiguous() for part in parts for key, t in parts[part].items()}
        facts = {
            "format": formats.CHECKPOINT,
            "recipe": self.recipe.table(),
            "step": self.step,
            "provenance": self.provenance,
        }
        write_whole(run / NAME, [safetensors.torch.save(tensors, {"feint": json.dumps(facts)})], durable=True)

    @classmethod
    def load(cls, run: Path) -> "Checkpoint":
        path = run / NAME
        if not path.is_file():
            raise FeintError(f"{run} is not a run folder: it has no {NAME}")
        parts: dict[str, dict[str, Tensor]] = {"network": {}}
        try:
            with safetensors.safe_open(path, "pt") as file:
                facts = json.loads(file.metadata()["feint"])
                formats.check_format(facts["format"], formats.CHECKPOINT, path)
                for name in file.keys():  # noqa: SIM118 (not a dict)
                    part, key = name.split("/")
                    parts.setdefault(part, {})[key] = file.get_tensor(name)
            recipe = {"validation": {"photos": 0}} | facts["recipe"]  # a recipe stored without it kept none out
            return cls(check_recipe(recipe, str(path)), facts["step"], facts["provenance"], parts)
        except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise FeintError(f"{path} is damaged or not feint's: {cause(error)}") from error
