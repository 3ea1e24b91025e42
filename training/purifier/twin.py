"""The purifier in PyTorch, so that an attack can take its true gradient."""

import numpy as np
import torch
from torch import Tensor

from feint.attacks.gradient.through_defense import Twin
from feint.core.torch_runtime import keep_random_state
from feint.data.images import SIDE
from feint.defenses.base import Step
from feint.models.network_file import NetworkFile
from feint.models.tensors import resample
from feint.training.export.importing import load_exported
from feint.training.generator.network import Network, NetworkSettings
from feint.training.generator.pixels import moved


@keep_random_state()
@torch.inference_mode(False)
def purifier(step: Step) -> Twin:
    assert step.file
    card = NetworkFile(step.file).card
    network, reach = Network(NetworkSettings(**card["recipe"]["network"]), card["eps"]), float(max(card["eps"]))
    load_exported(network, step.file, torch.rand(1, 3, SIDE, SIDE), torch.tensor([reach]))
    network.eval().requires_grad_(False)

    def twin(image: Tensor, rng: np.random.Generator) -> Tensor:
        image, eps = resample(image, SIDE), image.new_tensor([reach])
        return moved(image, network.to(image.device)(image, eps), eps)

    return twin
