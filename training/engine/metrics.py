"""A run folder's log: one JSON line for every few steps, and the same with pictures for TensorBoard."""

import json
import math
import re
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from feint.core import formats
from feint.core.errors import FeintError
from feint.core.files import write_whole

NAME = "metrics.jsonl"
PICTURES = 4


class Metrics:
    def __init__(self, run: Path, step: int) -> None:
        """Open the log, and drop what it says of steps that the checkpoint does not hold."""
        self.path = run / NAME
        self.pending: dict[str, list[Tensor]] = defaultdict(list)
        lines = self.path.read_bytes().splitlines(keepends=True) if self.path.exists() else []
        rows = (re.fullmatch(rb'\{.*"step": (\d+).*\}\r?\n', line) for line in lines)
        write_whole(self.path, (row[0] for row in rows if row and int(row[1]) <= step))
        self.board = SummaryWriter(run / "tensorboard", purge_step=step + 1, flush_secs=10)

    def add(self, losses: dict[str, Tensor]) -> None:
        """Keep the tensors as they are: reading them would wait for the GPU."""
        for name, loss in losses.items():
            self.pending[name].append(loss)

    def write(self, step: int, learning_rate: float, fooled: dict[str, float]) -> float:
        """Log each model's mean loss since the last line, and return their mean."""
        losses = {name: torch.stack(values).mean().item() for name, values in self.pending.items()}
        self.pending.clear()
        loss = sum(losses.values()) / len(losses)
        if not math.isfinite(loss):
            raise diverged(step)
        row = {"format": formats.METRICS, "step": step, "loss": loss, "losses": losses, "learning_rate": learning_rate}
        with self.path.open("a", encoding="utf-8", newline="\n") as file:
            print(json.dumps(row | ({"fooled": fooled} if fooled else {})), file=file)
        for title, figures in {"loss": losses, "fooled": fooled, "optimizer": {"learning_rate": learning_rate}}.items():
            for name, value in figures.items():
                self.board.add_scalar(f"{title}/{name}", value, step)
        return loss

    def show(self, step: int, stages: list[Tensor]) -> None:
        """A row for each photo, and a column for each stage."""
        rows = torch.cat(stages, dim=3)[:PICTURES].nan_to_num().clamp(0, 1)
        self.board.add_image("samples", torch.cat(list(rows), dim=1), step)

    def close(self) -> None:
        self.board.close()


def diverged(step: int) -> FeintError:
    return FeintError(
        f"training diverged by step {step}, and the last good checkpoint is kept; "
        "start a new run with a lower optimizer.learning_rate"
    )
