"""Video segmentation as DINO does it: the first mask is carried from frame to frame by similar patches."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from statistics import mean

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from feint.core.errors import FeintError
from feint.core.torch_runtime import autocast
from feint.data.folders import output_name
from feint.data.images import Pixels, read_picture, resize
from feint.models.declaration import UserModel
from feint.models.tensors import to_tensor

from .victim import Victim

SHORTER_SIDE = 480
PREVIOUS_FRAMES, NEIGHBOURS, RADIUS, TEMPERATURE = 7, 5, 12, 0.1


def sequence_of(name: str) -> str:
    return name.rpartition("/")[0]


class Masks:
    """A PNG for each sequence's first frame, and for each frame to score. Each colour but black is an object."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.folder = folder
        for sequence, group in groupby(names, sequence_of):
            first, *rest = frames = list(group)
            numbers = [[*map(int, re.findall("[0-9]+", name))] for name in frames]
            if numbers != sorted(numbers):
                raise FeintError(f"the frames of '{sequence}' do not sort in order; pad their numbers with zeros")
            colours = self.colours(first)
            if colours is None or not colours.any():
                raise FeintError(f"{folder / output_name(first)} must exist and mark an object: it is a first mask")
            if len(np.unique(colours)) > 256:
                raise FeintError(f"{folder / output_name(first)} has over 256 colours; a mask has one for each object")
            if not any((folder / output_name(name)).is_file() for name in rest):
                raise FeintError(f"{folder / sequence} has no mask after the first, so there is nothing to score")

    def colours(self, name: str) -> np.ndarray | None:
        path = self.folder / output_name(name)
        return read_picture(path).pixels @ np.array([1 << 16, 1 << 8, 1]) if path.is_file() else None


def propagate(features: Tensor, context: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
    """Each patch takes the labels of its most similar patches near it in the context's frames.

    Features are rows × columns × channels, of unit length, and labels are rows × columns × objects.
    """
    known, labels = (torch.stack(part) for part in zip(*context, strict=True))
    columns = torch.arange(features.shape[1], device=features.device)
    far = (columns[:, None] - columns).abs() > RADIUS
    result = []
    for row, patches in enumerate(features):
        near = slice(max(0, row - RADIUS), row + RADIUS + 1)
        similarity = (known[:, near] @ patches.T).masked_fill(far, -torch.inf).flatten(0, 2).T
        best, places = similarity.topk(NEIGHBOURS)
        result.append(((best / TEMPERATURE).softmax(1)[..., None] * labels[:, near].flatten(0, 2)[places]).sum(1))
    return torch.stack(result)


def jaccard(found: np.ndarray, true: np.ndarray) -> float:
    union = np.count_nonzero(found | true)
    return np.count_nonzero(found & true) / union if union else 1.0


class Segmenter(Victim):
    metric = "jaccard"

    def __init__(self, declared: UserModel, masks: Masks, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(declared, "AutoModel", device, dtype)
        self.masks, self.patch = masks, getattr(self.network.config, "patch_size", 0)
        if not self.patch:
            raise FeintError(f"segmentation needs a vision transformer's patches, and {declared.title} has none")

    @torch.inference_mode()
    def features(self, pixels: Pixels) -> Tensor:
        rows, columns = (round(side * SHORTER_SIDE / min(pixels.shape[:2]) / self.patch) for side in pixels.shape[:2])
        image = to_tensor([resize(pixels, columns * self.patch, rows * self.patch)], self.device)
        centre, spread = (
            image.new_tensor(getattr(self.processor, key))[:, None, None] for key in ("image_mean", "image_std")
        )
        with autocast(self.device, self.dtype):
            tokens = self.network((image - centre) / spread, interpolate_pos_encoding=True).last_hidden_state
        return F.normalize(tokens[0, -rows * columns :].float()).view(rows, columns, -1)

    def tally(self) -> "Tracking":
        return Tracking(self)


class Tracking:
    """The Jaccard index: a mean over each object's frames after the first, and then over objects."""

    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter = segmenter
        self.sequence: str | None = None
        self.scores: dict[tuple[str, int], list[float]] = defaultdict(list)

    def add(self, name: str, pixels: Pixels) -> None:
        features, true = self.segmenter.features(pixels), self.segmenter.masks.colours(name)
        if sequence_of(name) != self.sequence:
            self._start(name, features, true)
            return
        if features.shape != self.first[0].shape:
            raise FeintError(f"{name} is not of the same shape as the first frame of its sequence")
        labels = propagate(features, [self.first, *self.previous])
        self.previous.append((features, labels))
        if true is not None:
            enlarged = F.interpolate(labels.permute(2, 0, 1)[None], true.shape, mode="bilinear")[0]
            found = self.objects[enlarged.max(0).indices.cpu().numpy()]
            for colour in filter(None, self.objects):
                self.scores[sequence_of(name), colour].append(jaccard(found == colour, true == colour))

    def _start(self, name: str, features: Tensor, true: np.ndarray | None) -> None:
        if true is None:
            raise FeintError(f"{name} is the first readable frame of its sequence, and has no mask")
        self.sequence, self.objects = sequence_of(name), np.unique(true)
        planes = torch.from_numpy(true == self.objects[:, None, None]).to(features)
        self.first = features, F.adaptive_avg_pool2d(planes, (len(features), features.shape[1])).permute(1, 2, 0)
        self.previous: deque[tuple[Tensor, Tensor]] = deque(maxlen=PREVIOUS_FRAMES)

    def result(self) -> float:
        if not self.scores:
            raise FeintError("no readable frame after a sequence's first has a mask")
        return mean(map(mean, self.scores.values()))
