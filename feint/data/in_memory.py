"""Images as Python code holds them: PIL images, arrays, tensors and data loaders."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image

from feint.core.errors import FeintError, cause

from .images import Picture, Pixels

Restore = Callable[[Iterator[Pixels]], Any]

BATCH_KEYS = (("pixel_values", "image", "images", "img"), ("labels", "label", "target"))


@dataclass
class HeldImages:
    """The uint8 images in what a caller passed, and the way back to that form."""

    pixels: list[Pixels] = field(default_factory=list)
    labels: list[Any] | None = None  # a data loader's
    tensor_sizes: set[tuple[int, int]] = field(default_factory=set)  # the heights and widths of any tensors
    shuffled: bool = False
    restore: Restore = list

    @classmethod
    def of(cls, images: Any) -> "HeldImages":
        held = cls()
        held.restore = held._take(images)
        return held

    def like_input(self, results: Sequence[Pixels]) -> Any:
        return self.restore(iter(results))

    def _take(self, images: Any) -> Restore:
        torch = sys.modules.get("torch")  # if it is not loaded, these are no tensors
        if isinstance(images, list | tuple):
            parts = [self._take(image) for image in images]
            return lambda results: [restore(results) for restore in parts]
        if isinstance(images, Image.Image):
            return self._take_pil(images)
        if isinstance(images, np.ndarray):
            return self._take_array(images)
        if torch and isinstance(images, torch.Tensor):
            return self._take_tensor(images)
        if torch and isinstance(images, torch.utils.data.DataLoader):
            return self._take_loader(images)
        kinds = "a folder, PIL images, uint8 arrays, float tensors or a DataLoader"
        raise FeintError(f"images must be {kinds}, not {type(images).__name__}")

    def _take_pil(self, image: Image.Image) -> Restore:
        try:
            picture = Picture.from_pil(image)
        except (OSError, ValueError) as error:
            raise FeintError(f"cannot read the image: {cause(error)}") from error
        self.pixels.append(picture.pixels)

        def restore(results: Iterator[Pixels]) -> Image.Image:
            result = Image.fromarray(replace(picture, pixels=next(results)).channels())
            result.info |= {"icc_profile": picture.profile} if picture.profile else {}
            return result

        return restore

    def _take_array(self, images: np.ndarray) -> Restore:
        if images.dtype != np.uint8:
            raise FeintError(f"an image array must be uint8 (levels 0 to 255), not {images.dtype}")
        if images.ndim not in (3, 4) or images.shape[-1] != 3 or 0 in images.shape[-3:]:
            raise FeintError(f"an image array must be H×W×3 or N×H×W×3, not of shape {images.shape}")
        self.pixels.extend(stack := images.reshape(-1, *images.shape[-3:]))
        return lambda results: np.array([next(results) for _ in stack], np.uint8).reshape(images.shape)

    def _take_tensor(self, images: Any) -> Restore:
        import torch

        if images.ndim not in (3, 4) or images.shape[-3] not in (1, 3) or 0 in images.shape[-2:]:
            raise FeintError(f"a tensor must be N×C×H×W or C×H×W, with 1 or 3 channels, not {(*images.shape,)}")
        images, top = images.detach(), 255 if images.dtype == torch.uint8 else 1
        scaled = images.float() * (255 / top)
        if not ((scaled > -0.5) & (scaled < 255.5)).all() or not (images.is_floating_point() or top == 255):
            raise FeintError(
                f"a tensor must hold floats from 0 to 1, and this one has {images.dtype} from {images.min():.3g} to "
                f"{images.max():.3g}; pass it unnormalised, and give the model's mean and std to feint.UserModel"
            )
        levels = scaled.round()
        self.tensor_sizes.add((images.shape[-2], images.shape[-1]))
        bytes_ = levels.byte().movedim(-3, -1).expand(*images.shape[:-3], -1, -1, 3)
        restore_array = self._take_array(bytes_.contiguous().cpu().numpy())

        def restore(results: Iterator[Pixels]) -> Any:
            found = torch.from_numpy(restore_array(results)).to(images.device).movedim(-1, -3)
            # What lay between two levels keeps its fraction, so that the budget holds against the tensor itself.
            fraction = (scaled - levels).where((scaled - levels).abs() > 1e-3, 0)
            exact = (found[..., : images.shape[-3], :, :] + fraction).clamp(0, 255) / (255 / top)
            result = exact.to(images.dtype)
            if images.dtype in (torch.float16, torch.bfloat16):  # their rounding may lead away from the image
                beyond = (result.float() - images).abs() > (exact - images).abs()
                result = result.nextafter(images).where(beyond, result)
            return result.contiguous()

        return restore

    def _take_loader(self, loader: Any) -> Restore:
        import torch

        ordered = getattr(loader.batch_sampler, "sampler", loader.sampler)
        self.shuffled |= "Random" in type(ordered).__name__ or getattr(ordered, "shuffle", False)
        batches = [self._take_batch(batch) for batch in loader]

        def restore(results: Iterator[Pixels]) -> Any:
            parts = [restore_batch(results) for restore_batch in batches]
            images = [image for part in parts for image in (part if getattr(part, "ndim", 4) == 4 else [part])]
            return torch.stack(images) if len(self.tensor_sizes) == 1 else images

        return restore

    def _take_batch(self, batch: Any) -> Restore:
        """A loader gives images, or images and their labels."""
        if isinstance(batch, Mapping):
            keys = [key for names in BATCH_KEYS for key in names if key in batch]
            if not keys or keys[0] not in BATCH_KEYS[0]:
                raise FeintError(f"a batch has the keys {', '.join(map(str, batch))}; collate it to (images, labels)")
            batch = [batch[key] for key in keys]
        images, *rest = batch if isinstance(batch, list | tuple) else [batch]
        if rest:
            self.labels = self.labels or []
            self.labels += np.ravel(rest[0].tolist() if hasattr(rest[0], "tolist") else rest[0]).tolist()
        return self._take(images)
