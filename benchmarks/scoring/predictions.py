"""Each model's best classes for each image behind each defence, computed once."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np

from feint.data.images import Pixels
from feint.data.truth import TruthFiles
from feint.defenses.base import UNDEFENDED, Defense
from feint.models.classifier import Classifier, ModelInfo, probabilities

from .cache import Cache, cache_key
from .evaluator import CLEAN
from .rates import ABSENT, Outcomes, Ranking, cell
from .report import ModelSummary, Row

if TYPE_CHECKING:
    from feint.training.engine.distributed import ProcessGroup

Rankings = dict[tuple[object, str, str], bytearray]  # by group, defence and model

TOP = 6  # five, and one for runner-up to drop


class Predictions:
    """The victims of a classification. Defences that show them the same images share their passes."""

    task = "classification"

    def __init__(self, classifiers: Sequence[Classifier], truth_files: TruthFiles, cache: Cache, seed: int) -> None:
        self.classifiers, self.truth_files, self.cache, self.seed = classifiers, truth_files, cache, seed
        self.models: Sequence[ModelInfo] = [classifier.info for classifier in classifiers]
        self.rankings: Rankings = defaultdict(bytearray)

    def add(self, group: object, images: Sequence[tuple[str, Pixels | None]], defenses: Sequence[Defense]) -> None:
        """Classify the next images of a group, each given with the name that seeds its defence."""
        present = [(name, pixels) for name, pixels in images if pixels is not None]
        digests = [
            (name, pixels.shape, sha256(np.ascontiguousarray(pixels).data).hexdigest()) for name, pixels in present
        ]
        absent = np.full(TOP, ABSENT, np.int32).tobytes()
        for identity, defense in {_identity(defense): defense for defense in defenses}.items():
            for model, answers in zip(self.classifiers, self._rank(present, digests, defense), strict=True):
                rows = iter(answers)
                store = self.rankings[group, identity, model.info.name]
                store += b"".join(absent if pixels is None else next(rows) for _, pixels in images)

    def get(self, group: object, defense: Defense, model: str) -> Ranking:
        return np.frombuffer(self.rankings[group, _identity(defense), model], np.int32).reshape(-1, TOP)

    def finish(self, names: Sequence[str], processes: "ProcessGroup | None") -> list[ModelSummary]:
        if processes:  # each has left the others' images absent
            processes.check_alike([model.facts["sha256"] for model in self.models], "models")
            shares = processes.gather(self.rankings)
            for key, store in self.rankings.items():
                store[:] = np.max([np.frombuffer(share[key], np.int32) for share in shares], 0).tobytes()
        answers = {model.name: self.get(CLEAN, UNDEFENDED, model.name)[:, 0] for model in self.models}
        self.truths = {model.name: self.truth_files.settle(names, model, answers[model.name]) for model in self.models}
        return [
            {"name": m.name, "classes": m.classes, "label_base": truth.base, "labels_refused": truth.refusal, **m.facts}
            for m, truth in zip(self.models, self.truths.values(), strict=True)
        ]

    def figures(self, group: object, defense: Defense, model: ModelInfo) -> tuple[Row, Outcomes]:
        clean, attacked = (self.get(each, defense, model.name) for each in (CLEAN, group))
        return cell(clean, attacked, defense, model, self.truths[model.name])

    def _rank(self, images: list[tuple[str, Pixels]], digests: Sequence[object], defense: Defense) -> list[list[bytes]]:
        keys = [
            [cache_key(model.info.name, model.info.facts, defense.key, self.seed, digest) for digest in digests]
            for model in self.classifiers
        ]
        keeps = [model.info.cacheable and defense.key is not None for model in self.classifiers]
        known = self.cache.get(key for row, keep in zip(keys, keeps, strict=True) if keep for key in row)
        places = {name: index for index, (name, _) in enumerate(images)}
        to_do = [image for image in images if any(row[places[image[0]]] not in known for row in keys)]
        for batch in defense.batches(to_do, self.seed):
            for model, row, keep in zip(self.classifiers, keys, keeps, strict=True):
                unknown = {row[places[name]]: views for name, views in batch.items() if row[places[name]] not in known}
                if unknown:
                    answers = dict(zip(unknown, _best(model, list(unknown.values())), strict=True))
                    known |= answers
                    self.cache.put(answers if keep else {})
        return [[known[key] for key in row] for row in keys]


def _identity(defense: Defense) -> str:
    return f"named {defense.name}" if defense.key is None else defense.key


def _best(model: Classifier, views: list[list[Pixels]]) -> list[bytes]:
    order = np.argsort(-probabilities(model, views), axis=1, kind="stable")[:, :TOP].astype(np.int32)
    return [row.tobytes() for row in np.pad(order, ((0, 0), (0, TOP - order.shape[1])), constant_values=ABSENT)]
