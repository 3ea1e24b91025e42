"""The Square attack (Andriushchenko et al., 2020, arXiv 1912.00049): a random search that needs only scores."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feint.core.errors import FeintError
from feint.core.seeding import rng_for
from feint.data.budget import is_grey
from feint.data.images import Pixels
from feint.defenses.registry import parse_defense
from feint.models.catalog import SOURCES
from feint.models.registry import load_classifiers

from .base import Attack, Candidate, Example, model_identity
from .victim import Victim, margins

QUERIES = 5000
HALVINGS = (10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000)  # queries after which the squares' area is halved


class _Search:
    """One image's state. Every value is at one end of its budget, and a square of them is drawn anew."""

    def __init__(self, clean: Pixels, eps: int, rng: np.random.Generator, queries: int, keep_grey: bool) -> None:
        height, width = clean.shape[:2]
        channels = 1 if keep_grey and is_grey(clean) else 3
        self.ends = clean - np.minimum(clean, eps), clean + np.minimum(255 - clean, eps)
        self.image: Pixels = np.where(rng.random((1, width, channels)) < 0.5, *self.ends)  # vertical stripes
        self.places, self.signs = rng.random((queries, 2)), rng.random((queries, channels)) < 0.5
        # AutoAttack's first area for small images, and the paper's for ImageNet.
        self.area = height * width * (0.8 if min(height, width) <= 64 else 0.05)

    def try_square(self, query: int) -> None:
        shape = self.image.shape[:2]
        side = min(max(1, round((self.area / 2 ** bisect_left(HALVINGS, query)) ** 0.5)), *shape)
        top, left = (int(place * (length - side + 1)) for place, length in zip(self.places[query], shape, strict=True))
        self.window = slice(top, top + side), slice(left, left + side)
        self.before, (low, high) = self.image[self.window].copy(), (end[self.window] for end in self.ends)
        drawn = np.where(self.signs[query], low, high)
        self.image[self.window] = np.where(self.signs[query], high, low) if (drawn == self.before).all() else drawn

    def undo(self) -> None:
        self.image[self.window] = self.before


def square_search(
    victim: Victim, examples: Sequence[Example], eps: int, queries: int, seed: int, keep_grey: bool = True
) -> list[Pixels]:
    """Each example has a label or a target. Its search ends as soon as it succeeds."""
    searches = [_Search(each.pixels, eps, rng_for(seed, each.pixels), queries, keep_grey) for each in examples]
    classes = np.array([each.label if each.target is None else each.target for each in examples])
    signs = np.array([1 if each.target is None else -1 for each in examples])

    def losses(indices: NDArray[np.intp]) -> NDArray[np.floating]:
        return signs[indices] * margins(victim.scores([searches[i].image for i in indices]), classes[indices].tolist())

    best = losses(np.arange(len(examples)))
    for query in range(1, queries):
        if not len(active := np.flatnonzero(best >= 0)):
            break
        for index in active:
            searches[index].try_square(query)
        found = losses(active)
        for index in active[found > best[active]]:  # ties are kept, so that it can cross a plateau
            searches[index].undo()
        best[active] = np.minimum(best[active], found)
    return [search.image for search in searches]


class Square(Attack):
    threaded, takes_labels = False, True

    def __init__(
        self,
        models: Any = SOURCES[1:2],
        defenses: Any = "none",
        steps: int = QUERIES,
        seed: int = 0,
        device: str = "auto",
        precision: str = "float32",
    ) -> None:
        if steps < 1:
            raise FeintError("steps must be at least 1")
        self.victim = Victim(load_classifiers(models, device, precision), parse_defense(defenses), seed)
        self.steps, self.seed, infos = steps, seed, [model.info for model in self.victim.classifiers]
        self.classes, self.targets, self.batch_size = infos[0], range(infos[0].classes), 4 * infos[0].batch_size
        self.identity = model_identity("square", infos, self.victim.defense) | {"steps": steps, "seed": seed}

    def predict(self, images: Sequence[Pixels]) -> NDArray[np.integer]:
        return self.victim.scores(images).argmax(1)

    def propose_batch(self, examples: Sequence[Example], eps: int) -> Sequence[Candidate]:
        return square_search(self.victim, self.labelled(examples), eps, self.steps, self.seed)
