"""The training loop: photos and a recipe in, a run folder out."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from feint.submission.errors import FeintError
from feint.submission.files import remove_partial_files
from feint.submission.progress import Progress, silent

from .checkpoint import Checkpoint
from .hardware import describe, fastest_dtype
from .learner import Learner
from .metrics import Metrics, diverged
from .photos import Photos
from .run_folder import earlier_checkpoint, locked
from .schedule import Schedule
from .team import Team

log = logging.getLogger(__name__)

STEPS_A_LINE = 20
SECONDS_A_CHECKPOINT = 30.0


@dataclass(frozen=True)
class Job:
    """How to train, apart from what."""

    team: Team
    resume: bool = False
    compile: bool = False
    progress: Progress = silent

    @contextmanager
    def holding(self, run: Path) -> Iterator[None]:
        """The leader locks the run folder for the team. If it cannot, every process stops."""
        with ExitStack() as stack:
            self.team.from_leader(lambda: stack.enter_context(locked(run)))
            yield

    def train(self, recipe: Schedule, photos: Photos, run: Path, build: Callable[[torch.dtype], Learner]) -> None:
        with self.holding(run):
            self._train(recipe, photos, run, build)

    def _train(self, recipe: Schedule, photos: Photos, run: Path, build: Callable[[torch.dtype], Learner]) -> None:
        team, dtype = self.team, fastest_dtype(photos.device)
        recipe.pieces(team.size)
        earlier = team.from_leader(lambda: earlier_checkpoint(run, recipe, self.resume))
        was = earlier.provenance if earlier else {}
        identity = photos.prepare(self.progress, read_all="sha256" in was.get("photos", ()))
        if was.get("photos", identity) != identity:
            raise FeintError(f"cannot resume {run}: it was trained on other photos than those in {photos.folder}")
        start = earlier.step if earlier else 0
        if start == recipe.steps:
            log.info("%s has already done its %d steps", run, start)
            return

        kept_out = was.get("kept_out", 0) if earlier else min(recipe.validation.photos, len(photos) // 10)
        reviewed = photos.keep_out(kept_out)
        learner = build(dtype)
        weights = learner.provenance.get("weights")
        if was.get("weights", weights) != weights:
            raise FeintError(f"cannot resume {run}: the weights of its source models have changed")
        team.check_alike((identity, weights), "photos or source weights")
        hardware = describe(photos.device, dtype) + (f", {team.size} processes" if team.size > 1 else "")
        learner.provenance |= {
            "photos": identity,
            "kept_out": kept_out,
            "hardware": sorted({hardware, *was.get("hardware", ())}),
            "libraries": {name: version(name) for name in ("torch", "timm", "transformers")},
        }
        if earlier:
            earlier.restore(learner.parts)
        if self.compile:
            learner.compile()
        log.info("Training steps %d to %d on %d photos (%s)", start + 1, recipe.steps, len(photos), hardware)

        steps, each = range(start, recipe.steps), recipe.batch_size // team.size
        batches = photos.batches(steps, recipe.batch_size, recipe.seed, slice(team.rank * each, (team.rank + 1) * each))
        lessons = (learner.step(step, share, team) for step, share in zip(steps, batches, strict=True))
        if team.leads:
            self._record(learner, zip(steps, lessons, strict=True), run, start, reviewed)
        else:
            for _ in lessons:
                pass
        team.wait()  # a process that fails as it exits would take the leader down before its last checkpoint

    def _record(self, learner: Learner, lessons: Any, run: Path, start: int, reviewed: Tensor) -> None:
        """Take the steps, and keep the run folder up to date."""
        recipe, note = learner.recipe, "training"
        saved = _save(learner, start, run)
        remove_partial_files(run, before=time.time())
        with closing(Metrics(run, start)) as metrics:
            for step, losses in lessons:
                metrics.add(losses)
                done, fooled = step + 1, {}
                review = done == recipe.steps or done % recipe.validation.every == 0
                if review:
                    learner.network.eval()
                    found = learner.review(reviewed)
                    learner.network.train()
                    metrics.show(done, found.pictures)
                    fooled = found.fooled if learner.provenance["kept_out"] else {}
                due = done == recipe.steps or time.monotonic() - saved > SECONDS_A_CHECKPOINT
                if due or review or done % STEPS_A_LINE == 0:
                    note = f"training, loss {metrics.write(done, recipe.rate(step), fooled):.3f}"
                if due:
                    saved = _save(learner, done, run)
                self.progress(done, recipe.steps, note)


def _save(learner: Learner, step: int, run: Path) -> float:
    parts = {name: part.state_dict() for name, part in learner.parts.items()}
    if not all(tensor.isfinite().all() for part in parts.values() for tensor in part.values()):
        raise diverged(step)
    Checkpoint(learner.recipe, step, learner.provenance, parts).save(run)
    return time.monotonic()
