"""The network that a run starts from: a shipped one, an exported file or another run."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from feint.core.errors import FeintError, suggest
from feint.defenses.purifier import SHIPPED as SHIPPED_PURIFIER
from feint.models.network_file import Card, NetworkFile, Provenance, float_twin
from feint.submission.generator import shipped_generators

from .checkpoint import NAME, Checkpoint


@dataclass(frozen=True)
class Parent:
    name: str
    sha256: str
    card: Card
    weights: Path | Checkpoint  # an exported file, or a run's checkpoint

    @classmethod
    def open(cls, spec: str) -> "Parent":
        shipped = shipped_generators() | {"purifier": SHIPPED_PURIFIER}
        path = shipped.get(spec, Path(spec))
        if path.is_dir():
            checkpoint = Checkpoint.load(path)
            return cls(
                path.absolute().name, sha256((path / NAME).read_bytes()).hexdigest(), checkpoint.card(), checkpoint
            )
        if not path.is_file():
            raise FeintError(f"--from {spec} is no shipped network, file or run; {suggest(spec, shipped)}")
        network = NetworkFile(path)
        twin = float_twin(network)  # int8 weights would do too, but they are rounded
        return cls(spec if spec in shipped else path.stem, network.sha256, network.card, (twin or network).path)

    def lineage(self) -> list[dict[str, Any]]:
        """The card of each stage of its training, oldest first."""
        card = {key: value for key, value in self.card.items() if key not in ("lineage", "class_names")}
        return [*self.card.get("lineage", ()), {"name": self.name, "sha256": self.sha256, **card}]


def sources_of(*provenances: Provenance) -> Provenance:
    """All the models that any of them has seen. What a network learnt from them makes their cells white-box."""
    return {
        "sources": list(dict.fromkeys(name for each in provenances for name in each.get("sources", ()))),
        "weights": list(dict.fromkeys(digest for each in provenances for digest in each.get("weights", ()))),
        "own_sources": any(each.get("own_sources") for each in provenances),
    }
