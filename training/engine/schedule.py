"""What every recipe settles, whatever it trains."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from feint.core.errors import FeintError

from .settings import Settings


class ValidationSettings(Settings):
    photos: NonNegativeInt = 32  # kept out of training; at most a tenth of the folder
    every: PositiveInt = 250  # steps between validations


class Schedule(Settings):
    version: Literal[2] = 2  # of the format; a file that names none is at 1, where ensemble.size is 299
    steps: PositiveInt  # of the optimiser
    batch_size: PositiveInt = 16  # images in a step, over all processes
    micro_batches: PositiveInt | None = None  # parts of a step; by default one for each process
    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0  # for everything random
    validation: ValidationSettings = ValidationSettings()

    @property
    def kind(self) -> str:
        """What it trains."""
        raise NotImplementedError

    def table(self) -> dict[str, Any]:
        """Every setting, defaults included, so that a stored recipe outlives a change of defaults."""
        return self.model_dump(exclude_none=True)

    def rate(self, step: int) -> float:
        raise NotImplementedError

    def count_micro_batches(self, processes: int) -> int:
        """Into how many micro-batches each step's batch is cut."""
        count = self.micro_batches or processes
        if count % processes:
            raise FeintError(f"{processes} processes cannot share micro_batches = {count} evenly")
        if self.batch_size % count:
            raise FeintError(f"batch_size must be a multiple of {count}, the number of micro-batches or processes")
        return count
