"""The peer that `speed` times: the usual ResNet generator of the literature, on PyTorch and Pillow.

Its weights are untrained, which costs the same. One image at a time is its fastest batch size on a CPU.
"""

import sys
from pathlib import Path

import torch
from PIL import Image
from torchattack.generative.resnet_generator import ResNetGenerator
from torchvision.transforms.functional import to_pil_image, to_tensor


@torch.inference_mode()
def main(source: Path, output: Path, eps: float = 16 / 255) -> None:
    generator = ResNetGenerator().eval()
    output.mkdir()
    for path in sorted(source.iterdir()):
        image = to_tensor(Image.open(path).convert("RGB"))
        result = generator(image[None])[0, :, : image.shape[1], : image.shape[2]]
        to_pil_image(result.clamp(image - eps, image + eps).clamp(0, 1)).save(output / f"{path.stem}.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))  # type: ignore[arg-type]
