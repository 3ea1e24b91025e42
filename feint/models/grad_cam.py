"""Grad-CAM: where a CNN looks for its answer."""

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib import colormaps

from feint.data.images import Pixels

from .tensors import to_tensor
from .torch_model import TorchModel


def has_feature_map(model: TorchModel) -> bool:
    """Square, with its channels first, unlike a transformer's tokens or windows."""
    shape = model.probe().features.shape
    return len(shape) == 4 and shape[2] == shape[3]


@torch.inference_mode(False)
@torch.enable_grad()
def grad_cam(model: TorchModel, pixels: Pixels) -> np.ndarray:
    """For the model's best class, from 0 to 1, at the image's size."""
    images = model.fit(to_tensor([pixels], model.device)).requires_grad_()
    logits, features = model.run(model.normalise(images))
    assert logits is not None
    (gradient,) = torch.autograd.grad(logits.max(), features)
    heat = (gradient.float().mean((2, 3), keepdim=True) * features.detach().float()).sum(1, keepdim=True).relu()
    heat = F.interpolate(heat / heat.max().clamp(min=1e-30), images.shape[2:], mode="bilinear")
    # Back through the crop, outside which the model sees nothing.
    rows, columns = model.preprocessing.axes(*pixels.shape[:2])
    resized = heat.new_zeros(1, 1, rows.resized, columns.resized)
    resized[..., rows.kept, columns.kept] = heat[..., rows.placed, columns.placed]
    return F.interpolate(resized, pixels.shape[:2], mode="bilinear")[0, 0].cpu().numpy()


def with_attention(model: TorchModel, pixels: Pixels) -> Pixels:
    colours = colormaps["turbo"](grad_cam(model, pixels), bytes=True)[..., :3]
    return np.asarray(pixels // 2 + colours // 2)
