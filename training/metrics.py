"""A run folder's log: one JSON line for every few steps."""

import json
import math
import re
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor

from ..submission.errors import FeintError
from ..submission.files import write_whole

FORMAT = 1
NAME = "metrics.jsonl"


class Metrics:
    def __init__(self, run: Path, step: int) -> None:
        """Open the log, and drop what it says of steps that the checkpoint does not hold."""
        self.path = run / NAME
        self.pending: dict[str, list[Tensor]] = defaultdict(list)
        lines = self.path.read_bytes().splitlines(keepends=True) if self.path.exists() else []
        rows = (re.fullmatch(rb'\{.*"step": (\d+).*\}\r?\n', line) for line in lines)
        write_whole(self.path, (row[0] for row in rows if row and int(row[1]) <= step))

    def add(self, losses: dict[str, Tensor]) -> None:
        """Keep the tensors as they are: reading them would wait for the GPU."""
        for name, loss in losses.items():
            self.pending[name].append(loss)

    def write(self, step: int, learning_rate: float) -> float:
        """Log each model's mean loss since the last line, and return their mean."""
        losses = {name: torch.stack(values).mean().item() for name, values in self.pending.items()}
        self.pending.clear()
        loss = sum(losses.values()) / len(losses)
        if not math.isfinite(loss):
            raise diverged(step)
        row = {"format": FORMAT, "step": step, "loss": loss, "losses": losses, "learning_rate": learning_rate}
        with self.path.open("a", encoding="utf-8", newline="\n") as file:
            print(json.dumps(row), file=file)
        return loss


def diverged(step: int) -> FeintError:
    return FeintError(
        f"training diverged by step {step}, and the last good checkpoint is kept; "
        "start a new run with a lower optimizer.learning_rate"
    )
