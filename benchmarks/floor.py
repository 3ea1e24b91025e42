"""What `feint attack` costs without a network: the same files are read, and written as they are."""

import sys
from pathlib import Path

from ..submission.attack import Attack
from ..submission.folder import attack_folder
from ..submission.images import Pixels
from ..submission.plan import plan_outputs


class Unchanged(Attack):
    identity = {"attack": "unchanged"}

    def __call__(self, pixels: Pixels, eps: int) -> Pixels:
        return pixels


if __name__ == "__main__":
    attack_folder(Unchanged(), plan_outputs(Path(sys.argv[1]), Path(sys.argv[2]), overwrite=False), eps=0)
