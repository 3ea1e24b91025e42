"""The HTML report's gallery: a few scored images, with each classifier's undefended answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from feint.benchmarks.scoring.evaluator import CLEAN, Victims
from feint.benchmarks.scoring.folders import ScoredFolders
from feint.benchmarks.scoring.predictions import Predictions
from feint.benchmarks.scoring.thumbnails import data_url
from feint.data.images import Pixels
from feint.defenses.base import UNDEFENDED
from feint.models.classifier import Classifier


@dataclass(frozen=True)
class GalleryExample:
    attack: str
    pictures: list[tuple[str, str]]  # caption and data URL
    answers: list[tuple[str, str, str]]  # model, its clean answer, its adversarial answer


def examples(folders: ScoredFolders, victims: Victims) -> Iterator[GalleryExample]:
    classifiers = victims.classifiers if isinstance(victims, Predictions) else []
    for (attack, index), (clean, change, result) in folders.pictures.items():
        shown = [(folders.scored[index], clean), ("perturbation", change), ("result", result)]
        answers = []
        for model in victims.models if classifiers else ():
            assert isinstance(victims, Predictions)
            before, after = (victims.get(group, UNDEFENDED, model.name)[index, 0] for group in (CLEAN, attack.key))
            answers.append((model.name, model.class_name(before), model.class_name(after)))
        shown += _grad_cams(classifiers, clean, result)
        yield GalleryExample(attack.name, [(caption, data_url(pixels)) for caption, pixels in shown], answers)


def _grad_cams(models: Sequence[Classifier], clean: Pixels, adversarial: Pixels) -> list[tuple[str, Pixels]]:
    """Grad-CAM before and after, of the first CNN from timm or transformers."""
    for model in (model for model in models if model.info.origin in ("hub", "file")):
        from feint.models.grad_cam import has_feature_map, with_attention
        from feint.models.torch_model import TorchModel

        if isinstance(model, TorchModel) and has_feature_map(model):
            stages = {"clean": clean, "attacked": adversarial}
            return [(f"{model.name} looks: {stage}", with_attention(model, pixels)) for stage, pixels in stages.items()]
    return []
