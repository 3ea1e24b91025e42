"""The defence contract: a step changes an image before the classifier sees it, and a defence is a chain of steps."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from feint.core.errors import FeintError
from feint.core.parallel import batched, threaded_map
from feint.core.seeding import rng_for
from feint.data.folders import output_name
from feint.data.images import Pixels


@dataclass(frozen=True)
class Step:
    name: str  # as reports give it, with no folders
    function: Callable[[Pixels, np.random.Generator], Pixels] | None = None
    key: str | None = None  # all that decides the function's output; None for a user's
    draws: int = 1  # views that it makes of each image
    ignored: int | Literal["most common"] | None = None  # a class that is never answered
    sources: tuple[str, ...] = ()  # the models that it trained against
    pool: tuple[Mapping[str, str], ...] = ()  # the attacks that it trained on, each as part of its stamp
    parameter: float = 0
    twin: str | None = None  # what builds its differentiable twin; without one, gradients pass straight through
    file: Path | None = None  # what it was loaded from, which a submission must carry


@dataclass(frozen=True)
class Defense:
    chain: tuple[Step, ...]

    def __post_init__(self) -> None:
        if not self.chain:
            raise FeintError("name a defence, or none")
        if sum(step.ignored is not None for step in self.chain) > 1 or sum(step.draws > 1 for step in self.chain) > 1:
            raise FeintError(f"defence {self.name}: runner-up and random-pad can each stand only once in a chain")

    @property
    def name(self) -> str:
        return "+".join(step.name for step in self.chain)

    @property
    def key(self) -> str | None:
        """Equal for defences that show the classifier the same images."""
        keys = [step.key for step in self.chain if step.function]
        return None if None in keys else "+".join(map(str, keys))

    @property
    def ignored(self) -> int | Literal["most common"] | None:
        return next((step.ignored for step in self.chain if step.ignored is not None), None)

    @property
    def sources(self) -> list[str]:
        return [source for step in self.chain for source in step.sources]

    def trained_on(self, stamp: Mapping[str, object]) -> bool:
        """Whether a step has learnt to undo the attack of this stamp: a generator by its hash, or a method by name."""
        members = (member for step in self.chain for member in step.pool)
        return any(stamp.get(key := "sha256" if "sha256" in member else "attack") == member[key] for member in members)

    def check_classes(self, classes: int) -> None:
        if isinstance(self.ignored, int) and self.ignored >= classes:
            raise FeintError(f"defence {self.name}: the model's classes are 0 to {classes - 1}")

    def views(self, pixels: Pixels, name: str, seed: int = 0) -> list[Pixels]:
        """What the classifier sees. Images of one name get the same draws, clean or attacked."""
        images, rng = [pixels], None
        for step in self.chain:
            if step.function:
                rng = rng or rng_for(seed, name.encode(errors="surrogateescape"))
                images = [step.function(image, rng) for image in images for _ in range(step.draws)]
        return images

    def batches(self, images: Iterable[tuple[str, Pixels]], seed: int) -> Iterator[dict[str, list[Pixels]]]:
        """The views of named images, a few megabytes at a time."""
        threaded = self.key is not None  # a user's function may not be safe in threads
        defended = threaded_map(
            lambda item: (item[0], self.views(item[1], output_name(item[0]), seed)), images, threaded
        )
        return map(dict, batched(defended, lambda item: sum(view.nbytes for view in item[1])))


UNDEFENDED = Defense((Step("none"),))
