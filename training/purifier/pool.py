"""The pool of attacks that a purifier learns to undo."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from feint.attacks.base import Attack
from feint.attacks.in_memory import attack_images
from feint.attacks.registry import build_attack
from feint.core.errors import FeintError
from feint.data.folders import by_output_name, output_name
from feint.data.images import Pixels, find_images, read_picture
from feint.data.png import Stamp, read_stamp
from feint.models.declaration import may_run_code
from feint.models.tensors import to_tensor
from feint.training.engine.dataset import ImageDataset

from .recipe import Member

log = logging.getLogger(__name__)

Draw = Callable[[Tensor, int], tuple[Tensor, Tensor]]  # from one clean image and an eps to a clean and an attacked one

MOST_FROM_A_FOLDER = 2000


class Pool:
    def __init__(self, members: Sequence[Member], photos: ImageDataset, budgets: Sequence[int], seed: int) -> None:
        self.stamps: list[Stamp] = []
        self.draws = [self._open(member, photos, budgets, seed + index) for index, member in enumerate(members)]

    def _open(self, member: Member, photos: ImageDataset, budgets: Sequence[int], seed: int) -> Draw:
        if member.folder:
            return self._from_folder(Path(member.folder), photos)
        if named := [name for name in member.models or () if may_run_code(name)]:
            raise FeintError(
                f"a recipe runs no code, so it cannot load {named[0]}; attack the photos, and add that folder"
            )
        options = member.model_dump(include={"generator", "models", "steps", "refine"})
        attack = build_attack(member.method, device=photos.device.type, **options)
        self.stamps.append(attack.identity)
        if member.photos is None:
            return lambda clean, eps: (
                clean,
                to_tensor(_attack(attack, member, [_pixels(clean)], eps), clean.device)[0],
            )
        log.info("Attacking %d photos with %s, for the pool", member.photos, member.method)
        clean, attacked = [*next(photos.batches(range(1), member.photos, seed)).cpu().numpy()], []
        for share, eps in zip(np.array_split(np.arange(len(clean)), len(budgets)), budgets, strict=True):
            attacked += _attack(attack, member, [clean[index] for index in share], eps)
        return _Stored(clean, attacked)

    def _from_folder(self, folder: Path, photos: ImageDataset) -> Draw:
        files = by_output_name(folder, find_images(folder))
        names = [name for name in photos.names if output_name(name) in files][:MOST_FROM_A_FOLDER]
        if not names:
            raise FeintError(f"no image in {folder} has the name of a photo in {photos.folder}; attack those photos")
        paths = [folder / files[output_name(name)] for name in names]
        self.stamps.append(read_stamp(paths[0]) or {"attack": folder.absolute().name})
        return _Stored(
            *(
                [photos.fit(read_picture(path).pixels) for path in each]
                for each in ([photos.folder / n for n in names], paths)
            )
        )


class _Stored:
    """Attacks that are too slow to make afresh. To make more of them, half are turned and laid over another photo."""

    def __init__(self, clean: Sequence[Pixels], attacked: Sequence[Pixels]) -> None:
        self.pairs = list(zip(clean, attacked, strict=True))

    def __call__(self, other: Tensor, eps: int) -> tuple[Tensor, Tensor]:
        pair = to_tensor(self.pairs[int(torch.randint(len(self.pairs), ()))], other.device)
        clean, attacked = (pair.flip(3) if torch.rand(()) < 0.5 else pair).rot90(int(torch.randint(4, ())), (2, 3))
        change = (attacked - clean) / (attacked - clean).abs().max().clamp(min=1e-6) * eps / 255
        if torch.rand(()) < 0.5:
            clean, change = other, change.roll(torch.randint(len(change[0]), (2,)).tolist(), (1, 2))
        return clean, (clean + change).clamp(0, 1)


def _pixels(image: Tensor) -> Pixels:
    return (255 * image).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()


def _attack(attack: Attack, member: Member, images: Sequence[Pixels], eps: int) -> list[Pixels]:
    """A targeted member aims at random classes."""
    aimed = member.targeted or attack.needs_targets
    attack.check_inputs(aimed, False)
    classes = sorted(attack.targets)
    targets = [classes[index] for index in torch.randint(len(classes), (len(images),)).tolist()] if aimed else None
    return attack_images(attack, images, eps, targets)
