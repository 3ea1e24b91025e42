"""What the folder and in-memory code need of an attack."""

from collections.abc import Sequence

from .images import Pixels
from .png import Stamp


class Attack:
    identity: Stamp  # all that decides the output, besides the image and eps
    device = "cpu"
    threaded = True  # whether each core should take images of its own
    batch_size = 1

    def __call__(self, pixels: Pixels, eps: int) -> Pixels:
        raise NotImplementedError

    def batch(self, images: Sequence[Pixels], eps: int) -> list[Pixels]:
        return [self(pixels, eps) for pixels in images]
