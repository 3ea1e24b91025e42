"""PolyNet, from pretrainedmodels. That library's download is not secure, so the weights come from a file."""

from pathlib import Path
from typing import Any

from torch import Tensor

from feint.core.errors import FeintError, needs_extra
from feint.models.classifier import Origin
from feint.models.declaration import UserModel
from feint.models.preprocessing import Preprocessing
from feint.models.torch_model import TorchModel

from .weights_file import StoredWeights, how_to_supply

SIZE, RESIZED = 331, 378


class PolyNet(TorchModel):
    any_size = True

    def __init__(self, declared: UserModel, file: Path | None, origin: Origin) -> None:
        if file is None:
            raise FeintError(f"{declared.path} does not download; {how_to_supply(str(declared.path))}")
        with needs_extra("polynet"):
            from pretrainedmodels.models.polynet import PolyNet, pretrained_settings
        network, config = PolyNet(), pretrained_settings["polynet"]["imagenet"]
        stored = StoredWeights(file, network, declared)
        stored.load_into(network)
        normalisation: dict[str, Any] = {key: tuple(config[key]) for key in ("mean", "std")} | stored.normalisation
        published = Preprocessing((SIZE, SIZE), (RESIZED, RESIZED), "cover", **normalisation)
        super().__init__(declared, network.eval(), published, origin)

    def run(self, inputs: Tensor) -> tuple[Tensor | None, Tensor]:
        features = self.network.features(inputs)
        return self.network.last_linear(features.mean((2, 3))), features  # its own pooling needs 331 px
