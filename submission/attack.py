"""What the folder and in-memory code need of an attack."""

from collections.abc import Collection, Sequence

from .classes import ClassList
from .errors import FeintError
from .images import Pixels
from .png import Stamp


class Attack:
    identity: Stamp  # all that decides the output, besides the image, eps and target
    device = "cpu"
    threaded = True  # whether each core should take images of its own
    batch_size = 1
    classes: ClassList | None = None  # if it takes targets
    targets: Collection[int] = ()  # the classes that it can aim at
    needs_targets = False

    def __call__(self, pixels: Pixels, eps: int) -> Pixels:
        raise NotImplementedError

    def towards(self, pixels: Pixels, eps: int, target: int) -> Pixels:
        raise NotImplementedError

    def batch(self, images: Sequence[Pixels], eps: int) -> list[Pixels]:
        return [self(pixels, eps) for pixels in images]

    def perturb(self, work: Sequence[tuple[Pixels, int | None]], eps: int) -> list[Pixels]:
        """Images that all have a target, or of which none has."""
        aimed = [self.towards(pixels, eps, target) for pixels, target in work if target is not None]
        return aimed or self.batch([pixels for pixels, _ in work], eps)

    def check_aim(self, has_targets: bool) -> None:
        name = self.identity["attack"]
        if has_targets and self.classes is None:
            raise FeintError(f"{name} takes no targets; use --generator targeted, or a method such as mi-fgsm")
        if self.needs_targets and not has_targets:
            raise FeintError(f"{name} is a targeted generator; give each image's class with --targets")
