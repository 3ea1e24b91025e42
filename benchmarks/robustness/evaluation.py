"""Evaluating each model behind each defence. Verdicts are kept as they are made, so that a stopped run goes on."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import product

import numpy as np

from feint.attacks.victim import Victim
from feint.benchmarks.scoring import thumbnails
from feint.benchmarks.scoring.cache import Cache, cache_key, library_versions
from feint.benchmarks.scoring.report import ModelSummary
from feint.core import formats
from feint.core.errors import FeintError
from feint.core.parallel import batched, in_lists, threaded_map
from feint.core.progress import Progress
from feint.data.folders import output_name
from feint.data.images import Picture
from feint.data.sources import ImageSource
from feint.data.truth import TruthFiles
from feint.defenses.base import UNDEFENDED, Defense
from feint.models.classifier import Classifier

from .cascade import Cascade, Case
from .report import Curve, Evaluation, Point, Verdict, point, weakest_classes

log = logging.getLogger(__name__)

SUSPECT = 0.02  # of the images: if queries break more than this after the gradients failed, these are masked
NO_GRADIENT = (
    "An ONNX file gives no gradient, so this bound is weaker: the true accuracy may be lower. Pass the torch model."
)
ZERO_GRADIENT = "The gradient is masked: it is zero. "
UNMASKED = "The attacks passed it straight through the model's rounding steps."
STILL_MASKED = "Only attacks that need none were run, so the true accuracy may be lower."
QUERIES_WIN = (
    "The gradient is masked: queries broke {} images that gradients could not. The true accuracy may be lower."
)


@dataclass
class Robustness:
    source: ImageSource
    names: Sequence[str]
    budgets: Sequence[int]
    steps: int
    queries: int
    seed: int
    cache: Cache
    progress: Progress
    digests: dict[str, str] = field(default_factory=dict)  # of the images that could be read
    passing: list[bytes] = field(default_factory=list)  # keys of verdicts on a user's code, kept only until the end
    unreadable: set[str] = field(default_factory=set)
    verdicts: dict[tuple[str, str], dict[str, Verdict]] = field(default_factory=dict)  # by model and defence

    def evaluate(self, models: Sequence[Classifier], defenses: Sequence[Defense], truth: TruthFiles) -> Evaluation:
        victims = [Victim([model], defense, self.seed) for model, defense in product(models, defenses)]
        labels, summaries = {}, list[ModelSummary]()
        for model in models:
            labels[model.info.name], base = self._labels(model, truth)
            summaries.append(
                {
                    "name": model.info.name,
                    "classes": model.info.classes,
                    "label_base": base,
                    "labels_refused": None,
                    **model.info.facts,
                }
            )
        curves, results = list[Curve](), list[Point]()
        for turn, victim in enumerate(victims):
            info = victim.classifiers[0].info
            cascade, notes = self._cascade(victim)
            found = self.verdicts[info.name, victim.defense.name] = {}
            for batch in self._batches(2 * info.batch_size):
                self.progress(turn * len(self.digests) + len(found), len(victims) * len(self.digests), "evaluating")
                found |= self._judge(cascade, batch, labels[info.name])
            verdicts = list(found.values())
            by_queries = sum(each.attack == "square" for each in verdicts)
            if cascade.white_box and by_queries > SUSPECT * len(verdicts):
                notes.append(QUERIES_WIN.format(by_queries))
            curves.append(
                {
                    "model": info.name,
                    "defense": victim.defense.name,
                    "attacks": cascade.attacks,
                    "gradient_masked": bool(notes) and notes != [NO_GRADIENT],
                    "notes": notes,
                    "weakest_classes": weakest_classes(info, verdicts, self.budgets),
                }
            )
            results += [point(curves[-1], verdicts, eps) for eps in self.budgets]
        self.progress(total := len(victims) * len(self.digests), total, "evaluating")
        self.cache.forget(self.passing)
        digest = sha256("".join(self.digests.values()).encode()).hexdigest()
        return {
            "feint_evaluate": formats.EVALUATION,
            "labelled": truth.labels is not None,
            "seed": self.seed,
            "steps": self.steps,
            "queries": self.queries,
            "images": {"n": len(self.digests), "sha256": digest, "unreadable": sorted(self.unreadable)},
            "libraries": library_versions(),
            "models": summaries,
            "curves": curves,
            "results": results,
        }

    def _read(self, name: str) -> tuple[str, Picture] | None:
        try:
            return name, self.source.read(name)
        except FeintError as error:
            log.error("%s", error)
            self.unreadable.add(name)
            return None

    def _batches(self, size: int) -> Iterator[dict[str, Picture]]:
        images = filter(None, threaded_map(self._read, [name for name in self.names if name not in self.unreadable]))
        for batch in in_lists(images, size):
            yield from map(dict, batched(batch, lambda item: item[1].pixels.nbytes, smallest=0))

    def _labels(self, model: Classifier, truth: TruthFiles) -> tuple[dict[str, int], int | None]:
        """By name, and what they counted from. The undefended clean answers settle what the labels mean."""
        victim, answers = Victim([model], UNDEFENDED), list[int]()
        for batch in self._batches(64):
            self.digests |= {name: picture.digest() for name, picture in batch.items()}
            answers += (
                victim.scores([each.pixels for each in batch.values()]).argmax(1).tolist() if truth.labels else []
            )
            self.progress(len(answers), len(self.names), "classifying")
        if not self.digests:
            raise FeintError(f"{self.source.title} holds no readable images")
        settled = truth.settle(list(self.digests), model.info, np.array(answers))
        if settled.refusal:
            raise FeintError(settled.refusal)
        labels = {} if settled.labels is None else dict(zip(self.digests, settled.labels.tolist(), strict=True))
        return labels, settled.base

    def _cascade(self, victim: Victim) -> tuple[Cascade, list[str]]:
        (model,) = victim.classifiers
        white_box, notes = None, [NO_GRADIENT]
        if model.info.origin != "onnx":
            from feint.models.torch_model import TorchModel

            from .white_box import WhiteBox

            assert isinstance(model, TorchModel)
            white_box = WhiteBox(model, victim.defense, self.steps, self.seed)
            notes = [ZERO_GRADIENT + (UNMASKED if white_box.works else STILL_MASKED)] * white_box.zero_gradient
        return Cascade(victim, self.budgets, self.queries, white_box if white_box and white_box.works else None), notes

    def _judge(self, cascade: Cascade, batch: dict[str, Picture], labels: dict[str, int]) -> dict[str, Verdict]:
        victim, shown = cascade.victim, thumbnails.evenly_spaced(list(self.digests))
        info = victim.classifiers[0].info
        scores = victim.scores([each.pixels for each in batch.values()], [*map(output_name, batch)])
        settings = (
            info.facts,
            victim.defense.name,
            victim.defense.key,
            self.budgets,
            self.steps,
            self.queries,
            self.seed,
        )
        # A user's code could do anything, so its exact scores on the clean image are part of the key.
        keys = {
            name: cache_key(
                settings, name, self.digests[name], labels.get(name), name in shown, sha256(row.data).hexdigest()
            )
            for name, row in zip(batch, scores, strict=True)
        }
        if not info.cacheable or victim.defense.key is None:
            self.passing += keys.values()
        known = self.cache.get(keys.values())
        verdicts = {name: Verdict(*json.loads(known[key])) for name, key in keys.items() if key in known}
        cases = {}
        for name, answer in zip(batch, scores.argmax(1).tolist(), strict=True):
            if (label := labels.get(name, answer)) != answer:
                verdicts[name] = Verdict(label, 0, None, answer)
            elif name not in verdicts:
                cases[name] = Case(output_name(name), batch[name].pixels, label)
        cascade.run(list(cases.values()))
        for name, case in cases.items():
            pictures = []
            if name in shown and case.adversarial is not None and case.eps:
                pictures = [*map(thumbnails.data_url, thumbnails.pictures(case.pixels, case.adversarial, case.eps))]
            verdicts[name] = Verdict(case.label, case.eps, case.attack, case.answer, pictures)
        self.cache.put({keys[name]: json.dumps(verdicts[name]).encode() for name in cases})
        return {name: verdicts[name] for name in batch}
