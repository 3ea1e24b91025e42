"""The recipe of a targeted generator."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from feint.data.images import SIDE
from feint.models.network_file import TARGETED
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
    name: str  # a hub name or a weights file
    turns: PositiveInt = 1  # steps in each round; each step uses one model


class Sources(Settings):
    models: Annotated[list[Source], Field(min_length=1)]  # the source models
    size: PositiveInt | None = None  # as for other generators
    soft_gradients: bool = False  # all the changes that refinement makes to the models' backward passes
    soft_relu: PositiveFloat | None = None  # the steepness of the sigmoid that stands in for a ReLU's slope


class TargetedRecipe(Schedule):
    targets: list[NonNegativeInt | str] = []  # names, or indices from 0; none means all that the models have
    eps: Eps = 16  # levels
    tiles: TileSettings  # makes the recipe a targeted generator's
    backdrop: Backdrop = Backdrop()
    warp: Warp = Warp()  # a random view of each image
    optimizer: OptimizerSettings = OptimizerSettings()  # each tile that was drawn moves by the learning rate
    ensemble: Sources

    @field_validator("targets", mode="before")
    @classmethod
    def _as_typed(cls, targets: Any) -> Any:
        """One class, or several with commas between them, as `--set targets=zebra,84` gives them."""
        listed = [name.strip() for name in targets.strip("[]").split(",")] if isinstance(targets, str) else targets
        classes = [
            int(each) if str(each).isdecimal() else each for each in (listed if isinstance(listed, list) else [listed])
        ]
        return sorted(set(classes)) if all(isinstance(each, int) for each in classes) else classes

    @property
    def kind(self) -> str:
        return TARGETED

    def rate(self, step: int) -> float:
        return self.optimizer.rate(step, self.steps)
