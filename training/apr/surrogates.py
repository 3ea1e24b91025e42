"""Trained surrogates, opened from their run folder."""

import json
import logging
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import torch
from torch import Tensor

from feint.attacks.gradient.apr import STEPS, SurrogateAttack
from feint.core.errors import FeintError
from feint.core.torch_runtime import channels_last, choose_device, choose_dtype, keep_random_state
from feint.data.images import Pixels
from feint.models.autoencoder import Autoencoder
from feint.models.declaration import SURROGATE, UserModel
from feint.models.folding import fold_batch_norms
from feint.models.preprocessing import Preprocessing
from feint.models.torch_model import TorchModel, weights_digest
from feint.training.engine.checkpoint import NAME, Checkpoint
from feint.training.engine.run_folder import GROUPS

from .groups import fingerprint, surrogate_folders
from .recipe import SurrogateRecipe

log = logging.getLogger(__name__)

# A surrogate may train on smaller images, but a change found at their size is too coarse once it is stretched.
SMALLEST_SIDE = 224
SHIPPED = Path(__file__).parent / "shipped"


def find_run(name: str | Path) -> Path:
    """`default` is the shipped surrogate, unless a run has that name."""
    is_run = any(Path(name, mark).exists() for mark in (NAME, GROUPS))
    return SHIPPED if name == "default" and not is_run else Path(name)


@keep_random_state()
def open_surrogate(folder: Path) -> tuple[Autoencoder, SurrogateRecipe, Checkpoint]:
    checkpoint = Checkpoint.load(folder)
    if not isinstance(checkpoint.recipe, SurrogateRecipe):
        kind = "purifier" if getattr(checkpoint.recipe, "purify", None) else "generator"
        raise FeintError(f"{folder} holds a {kind}, not an APR surrogate; train one with: feint train apr-rotation")
    network = checkpoint.recipe.surrogate.build(len(checkpoint.parts["network"].get("prototypes", ())))
    checkpoint.restore({"network": network})
    return network.eval().requires_grad_(False), checkpoint.recipe, checkpoint


class StoredSurrogates:
    """The one or many surrogates of a run. Only a few are in memory at a time."""

    def __init__(self, run: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.folders, self.device, self.dtype = surrogate_folders(run), device, dtype
        self.homes: dict[str, tuple[int, int]] = {}  # each training image's surrogate and class
        self.warned = False
        digest = sha256()
        for index, folder in enumerate(self.folders):
            if folder != run and not folder.is_dir():
                raise FeintError(f"{run} lacks {folder.name}; finish it with feint train --resume")
            network, self.recipe, checkpoint = open_surrogate(folder)
            if checkpoint.step < self.recipe.steps:
                log.warning("%s has done only %d of its %d steps", folder, checkpoint.step, self.recipe.steps)
            images = checkpoint.provenance.get("images", {})
            for key, label in images.items():
                self.homes.setdefault(key, (index, label))
            digest.update(json.dumps([weights_digest(network), self.recipe.surrogate.side, images]).encode())
        self.digest, self.side = digest.hexdigest(), max(SMALLEST_SIDE, self.recipe.surrogate.side)
        self.network: Callable[[int], Autoencoder] = lru_cache(maxsize=4)(self._load)

    def home(self, pixels: Pixels) -> tuple[int, int | None]:
        """The surrogate that trained on an image, and the image's class there. Other images get the first."""
        found = self.homes.get(fingerprint(pixels))
        if found is None and len(self.folders) > 1 and not self.warned:
            self.warned = True
            log.warning("some images are in none of the groups, so they get the surrogate of %s", self.folders[0])
        return found or (0, None)

    def _load(self, index: int) -> Autoencoder:
        network = open_surrogate(self.folders[index])[0]
        probe = torch.rand(1, 3, 8, 8, generator=torch.Generator().manual_seed(0))
        encoder = fold_batch_norms(network.encoder, probe)
        decoder = fold_batch_norms(network.decoder, encoder(probe))
        network.encoder = channels_last(encoder, self.device, self.dtype)
        network.decoder = channels_last(decoder, self.device, self.dtype)
        return network.requires_grad_(False).to(self.device)


def load_attack(
    surrogate: str | Path | None = None, steps: int = STEPS, device: str = "auto", precision: str = "auto"
) -> SurrogateAttack:
    run, place = SHIPPED if surrogate is None else find_run(surrogate), choose_device(device)
    return SurrogateAttack(StoredSurrogates(run, place, choose_dtype(precision, place)), steps)


class SurrogateModel(TorchModel):
    """A surrogate's encoder as a member of a generator's ensemble."""

    def __init__(self, declared: UserModel) -> None:
        run = find_run(str(declared.path).removeprefix(SURROGATE))
        if len(surrogate_folders(run)) > 1:
            raise FeintError(f"{run} holds several surrogates; name one of its groups, or train with apr-cross-domain")
        surrogates = StoredSurrogates(run, torch.device("cpu"), torch.float32)
        preprocessing = Preprocessing((surrogates.side, surrogates.side), mean=(0.5,), std=(0.5,))
        super().__init__(declared, surrogates.network(0).encoder, preprocessing, "file")

    def run(self, inputs: Tensor) -> tuple[Tensor | None, Tensor]:
        return None, self.network(inputs)
