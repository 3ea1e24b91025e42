"""torchvision's MobileNet-v2, one of APR's victims. timm has the architecture, but not these weights."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor
from torchvision.models import MobileNet_V2_Weights, mobilenet_v2

from feint.core.errors import FeintError, cause
from feint.models.classifier import Origin
from feint.models.declaration import UserModel
from feint.models.preprocessing import Preprocessing
from feint.models.torch_model import TorchModel

from .weights_file import StoredWeights, how_to_supply

WEIGHTS = MobileNet_V2_Weights.IMAGENET1K_V1


class MobileNet(TorchModel):
    any_size = True

    def __init__(self, declared: UserModel, file: Path | None, origin: Origin) -> None:
        steps = WEIGHTS.transforms()
        size, box = tuple(2 * steps.crop_size), tuple(2 * steps.resize_size)
        published = Preprocessing(size, box, "cover", mean=tuple(steps.mean), std=tuple(steps.std))
        try:
            network: Any = mobilenet_v2(weights=None if file else WEIGHTS)
        except OSError as error:
            remedy = how_to_supply(str(declared.path))
            raise FeintError(f"cannot download {declared.path} ({cause(error)}); {remedy}") from error
        if file:
            (stored := StoredWeights(file, network, declared)).load_into(network)
            published = replace(published, **stored.normalisation)
        super().__init__(declared, network.eval(), published, origin)

    def run(self, inputs: Tensor) -> tuple[Tensor | None, Tensor]:
        features = self.network.features(inputs)
        return self.network.classifier(features.mean((2, 3))), features
