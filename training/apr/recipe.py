"""The recipe of an APR surrogate."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from feint.models.autoencoder import Autoencoder
from feint.training.engine.schedule import Schedule, ValidationSettings
from feint.training.engine.settings import Eps, Settings


class SurrogateSettings(Settings):
    mode: Literal["rotation", "jigsaw", "prototypical", "naive"]  # rotation, jigsaw, prototypical or naive
    side: Annotated[int, Field(ge=8, multiple_of=4)] = 224  # of the training images, in pixels
    width: PositiveInt = 64  # channels at full size; the encoder ends with four times as many
    blocks: NonNegativeInt = 3  # residual blocks
    decoders: PositiveInt = 20  # in prototypical mode
    group: Annotated[int, Field(ge=2)] | None = None  # images for each surrogate; without it, one for the folder

    def build(self, classes: int = 0) -> Autoencoder:
        return Autoencoder(self.width, self.blocks, self.side, classes * (self.mode == "prototypical"), self.decoders)


class Adversary(Settings):
    """The inner maximisation. A recipe without it trains the baseline of Li et al., 2020."""

    eps: Eps = 2  # levels
    steps: PositiveInt = 1  # sign steps; several are each 2 eps / steps long
    feature_weight: NonNegativeFloat = 1.0  # λ of equation 5


class AdamSettings(Settings):
    learning_rate: PositiveFloat = 1e-3  # Adam's, which stays constant


class NoValidationSettings(ValidationSettings):
    photos: Literal[0] = 0  # a surrogate has no classifier to fool


class SurrogateRecipe(Schedule):
    surrogate: SurrogateSettings  # makes the recipe a surrogate's
    adversary: Adversary | None = None  # the inner attack; without it, the baseline of Li et al., 2020
    optimizer: AdamSettings = AdamSettings()
    validation: NoValidationSettings = NoValidationSettings()

    @property
    def kind(self) -> str:
        return "surrogate"

    def rate(self, step: int) -> float:
        return self.optimizer.learning_rate
