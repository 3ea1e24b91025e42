"""What `feint attack` costs without a network: the same files are read, and written as they are."""

import sys
from pathlib import Path

from feint.attacks.base import Attack, Candidate, Example
from feint.data.folders import plan_outputs
from feint.submission.folder import FolderRun


class Unchanged(Attack):
    identity = {"attack": "unchanged"}

    def propose(self, example: Example, eps: int) -> Candidate:
        return example.pixels


if __name__ == "__main__":
    FolderRun(plan_outputs(Path(sys.argv[1]), Path(sys.argv[2]), overwrite=False), eps=16)(Unchanged())
