"""A finished scoring as data: the JSON document."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

from feint.defenses.chain import Defense
from feint.models.classifier import ModelInfo

from .attack_folder import AttackFolder
from .cache import library_versions
from .predictions import Predictions
from .rates import Outcomes, Row, black_box_mean, cell, difference
from .scoring import UNDEFENDED, Scoring
from .truth import TruthFiles

Report = dict[str, Any]

FORMAT = 1


def preamble(scoring: Scoring) -> Report:
    """What a report of any task says of its inputs."""
    return {
        "feint_score": FORMAT,
        "task": "classification",
        "eps": max(max(attack.budgets.values()) for attack in scoring.attacks),
        "seed": scoring.seed,
        "images": {
            "n": len(scoring.scored),
            "sha256": scoring.digest.hexdigest(),
            "unreadable": sorted(scoring.unreadable),
        },
        "libraries": library_versions(),
        "defenses": [{"name": d.name, "steps": d.key, "trained_against": [*d.sources]} for d in scoring.defenses],
        "attacks": [attack.summary() for attack in scoring.attacks],
    }


def build_report(scoring: Scoring, predictions: Predictions, truth_files: TruthFiles) -> Report:
    models = [model.info for model in predictions.models]
    truths = {
        model.name: truth_files.settle(scoring.scored, model, predictions.get("clean", UNDEFENDED, model.name)[:, 0])
        for model in models
    }

    outcomes: dict[tuple[object, str], dict[str, Outcomes]] = defaultdict(dict)  # by attack, defence and unseen model

    def row(attack: AttackFolder | str, defense: Defense, model: ModelInfo) -> Row:
        key, name, access = (
            (attack, attack, "black-box")
            if isinstance(attack, str)
            else (attack.key, attack.name, attack.access(model))
        )
        rankings = (predictions.get(group, defense, model.name) for group in ("clean", key))
        names = {"attack": name, "model": model.name, "defense": defense.name}
        figures, outcome = cell(next(rankings), next(rankings), defense, model, truths[model.name])
        if access != "white-box":
            outcomes[attack, defense.name][model.name] = outcome
        return names | {"access": access} | figures

    def differences() -> Iterator[Row]:
        """The first attack's lead over each other one."""
        first, *others = scoring.attacks
        for other, defense in product(others, scoring.defenses):
            ours, theirs = outcomes[first, defense.name], outcomes[other, defense.name]
            if shared := [name for name in ours if name in theirs]:
                names = {"attack": first.name, "over": other.name, "defense": defense.name, "models": shared}
                yield names | difference([ours[name] for name in shared], [theirs[name] for name in shared])

    groups: list[AttackFolder | str] = [*scoring.attacks, *scoring.controls]
    blocks = [[row(attack, d, model) for model in models] for attack in groups for d in scoring.defenses]
    attacked = len(scoring.attacks) * len(scoring.defenses)
    means = ((block[0], black_box_mean(block)) for block in blocks)
    return preamble(scoring) | {
        "models": [
            {"name": m.name, "classes": m.classes, "label_base": t.base, "labels_refused": t.refusal, **m.facts}
            for m, t in zip(models, truths.values(), strict=True)
        ],
        "results": [row for block in blocks[:attacked] for row in block],
        "control": [row for block in blocks[attacked:] for row in block],
        "means": [{key: first[key] for key in ("attack", "defense")} | mean for first, mean in means if mean],
        "differences": list(differences()),
    }
