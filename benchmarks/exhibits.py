"""The gallery of a finished scoring: pictures, with each classifier's undefended answers."""

from feint.models.classifier import ModelInfo

from . import gallery
from .attack_folder import AttackFolder
from .predictions import Predictions
from .scoring import UNDEFENDED, Scoring


def exhibits(scoring: Scoring, predictions: Predictions | None) -> list[gallery.Exhibit]:
    models = predictions.models if predictions else []

    def answers(attack: AttackFolder, index: int, model: ModelInfo) -> tuple[str, str, str]:
        assert predictions
        classes = (predictions.get(group, UNDEFENDED, model.name)[index, 0] for group in ("clean", attack.key))
        return model.name, model.class_name(next(classes)), model.class_name(next(classes))

    def exhibit(attack: AttackFolder, index: int) -> gallery.Exhibit:
        name, (clean, change, result) = scoring.scored[index], scoring.pictures[attack, index]
        shown = [(name, clean), ("perturbation", change), ("result", result), *gallery.attention(models, clean, result)]
        pictures = [(caption, gallery.data_url(pixels)) for caption, pixels in shown]
        return gallery.Exhibit(attack.name, pictures, [answers(attack, index, model.info) for model in models])

    return [exhibit(*key) for key in scoring.pictures]
