"""The recipe of an APR surrogate."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from feint.models.autoencoder import Autoencoder
from feint.training.engine.schedule import Schedule, ValidationSettings
from feint.training.engine.settings import Eps, Settings


class SurrogateSettings(Settings):
    mode: Literal["rotation", "jigsaw", "prototypical", "naive"]
    side: Annotated[int, Field(ge=8, multiple_of=4)] = 224  # of the training images
    width: PositiveInt = 64  # channels at full size; the encoder ends with four times as many
    blocks: NonNegativeInt = 3
    decoders: PositiveInt = 20  # in prototypical mode
    group: Annotated[int, Field(ge=2)] | None = None  # images for each surrogate; without it, one for the folder

    def build(self, classes: int = 0) -> Autoencoder:
        return Autoencoder(self.width, self.blocks, self.side, classes * (self.mode == "prototypical"), self.decoders)


class Adversary(Settings):
    """The inner maximisation. A recipe without it trains the baseline of Li et al., 2020."""

    eps: Eps = 2
    steps: PositiveInt = 1
    feature_weight: NonNegativeFloat = 1.0  # λ


class AdamSettings(Settings):
    learning_rate: PositiveFloat = 1e-3


class NoValidationSettings(ValidationSettings):
    photos: Literal[0] = 0  # a surrogate has no classifier to fool


class SurrogateRecipe(Schedule):
    surrogate: SurrogateSettings
    adversary: Adversary | None = None
    optimizer: AdamSettings = AdamSettings()
    validation: NoValidationSettings = NoValidationSettings()

    @property
    def kind(self) -> str:
        return "surrogate"

    def rate(self, step: int) -> float:
        return self.optimizer.learning_rate
