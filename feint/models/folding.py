"""Folding a frozen model's batch norms into the convolutions before them."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from feint.core.torch_runtime import Module

Conv = nn.Conv2d | nn.ConvTranspose2d


@torch.no_grad()
def fold_batch_norms(model: Module, probe: Tensor) -> Module:
    """A faster copy of `model`, or `model` itself if folding would change its answer to `probe`."""
    if not any(isinstance(module, nn.BatchNorm2d) for module in model.modules()):
        return model
    folded = deepcopy(model)
    for conv, name in _conv_norm_pairs(folded, probe):
        norm = folded.get_submodule(name)
        statistics = [getattr(norm, key) for key in ("running_mean", "running_var", "eps", "weight", "bias")]
        conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics, conv.transposed)  # type: ignore[call-arg]
        folded.set_submodule(name, getattr(norm, "act", nn.Identity()))  # timm keeps the activation in the norm
    return folded if torch.allclose(folded(probe), model(probe), rtol=1e-3, atol=1e-3) else model


def _conv_norm_pairs(model: nn.Module, probe: Tensor) -> list[tuple[Conv, str]]:
    """Each convolution whose output goes straight into a batch norm, with that norm's name."""
    names = {module: name for name, module in model.named_modules()}
    outputs: list[tuple[Conv, Tensor]] = []
    pairs: list[tuple[Conv, str]] = []

    def watch(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, Conv):
            outputs.append((module, output))
        else:
            pairs.extend((conv, names[module]) for conv, made in outputs if made is inputs[0])

    hooks = [m.register_forward_hook(watch) for m in names if isinstance(m, Conv | nn.BatchNorm2d)]
    model(probe)
    for hook in hooks:
        hook.remove()
    return pairs
