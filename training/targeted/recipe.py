"""The recipe of a targeted generator."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from feint.data.images import SIDE
from feint.training.engine.optimizer import OptimizerSettings
from feint.training.engine.schedule import Schedule
from feint.training.engine.settings import Eps, Probability, Settings
from feint.training.generator.enhance import Warp


class TileSettings(Settings):
    side: Annotated[int, Field(ge=8, le=SIDE + 1, multiple_of=2)] = 64  # pixels, after which a tile repeats
    erase: NonNegativeFloat = 1.0  # how much of the picture's own texture is taken away


class Backdrop(Settings):
    """What a tile is trained on."""

    crop: Annotated[int, Field(ge=32, le=SIDE)] = 64  # pixels, for models that take any size
    contrast: Probability = 0.3  # a faded photo adds less noise to the gradient


class Source(Settings):
    name: str
    turns: PositiveInt = 1


class Sources(Settings):
    models: Annotated[list[Source], Field(min_length=1)]
    size: PositiveInt | None = None  # as for other generators
    soft_relu: PositiveFloat | None = None  # the steepness of the sigmoid that stands in for a ReLU's slope


class TargetedRecipe(Schedule):
    targets: list[NonNegativeInt] = []  # classes, counted from 0; none means all that the models have
    eps: Eps = 16
    tiles: TileSettings
    backdrop: Backdrop = Backdrop()
    warp: Warp = Warp()
    optimizer: OptimizerSettings = OptimizerSettings()
    ensemble: Sources

    @field_validator("targets")
    @classmethod
    def _sort(cls, targets: list[int]) -> list[int]:
        return sorted(set(targets))

    def rate(self, step: int) -> float:
        return self.optimizer.rate(step, self.steps)
