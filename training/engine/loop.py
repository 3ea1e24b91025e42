"""The training loop: photos and a recipe in, a run folder out."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from feint.core.errors import FeintError
from feint.core.files import remove_partial_files
from feint.core.progress import Progress, silent
from feint.core.torch_runtime import describe, fastest_dtype
from feint.models.network_file import Provenance

from .checkpoint import Checkpoint
from .dataset import ImageDataset
from .distributed import ProcessGroup
from .metrics import Metrics, diverged
from .parent import Parent, sources_of
from .run_folder import earlier_checkpoint, locked
from .schedule import Schedule
from .trainer import Trainer

log = logging.getLogger(__name__)

Build = Callable[[torch.dtype], Trainer]

STEPS_A_LINE = 20
SECONDS_A_CHECKPOINT = 30.0


@dataclass(frozen=True)
class TrainingRun:
    """How a run is carried out: by which processes, and whether it resumes."""

    processes: ProcessGroup
    resume: bool = False
    compile: bool = False
    progress: Progress = silent

    @contextmanager
    def holding(self, run: Path) -> Iterator[None]:
        """The leader locks the run folder for the processes. If it cannot, every process stops."""
        with ExitStack() as stack:
            self.processes.from_leader(lambda: stack.enter_context(locked(run)))
            yield

    def train(
        self, recipe: Schedule, photos: ImageDataset, run: Path, build: Build, parent: Parent | None = None
    ) -> None:
        with self.holding(run):
            self._train(recipe, photos, run, build, parent)

    def _train(self, recipe: Schedule, photos: ImageDataset, run: Path, build: Build, parent: Parent | None) -> None:
        processes, dtype = self.processes, fastest_dtype(photos.device)
        recipe.count_micro_batches(processes.size)
        earlier = processes.from_leader(lambda: earlier_checkpoint(run, recipe, self.resume))
        was: Provenance = earlier.provenance if earlier else {}
        if earlier and parent and was.get("lineage", [{}])[-1].get("name") != parent.name:
            raise FeintError(
                f"cannot resume {run}: it did not start from {parent.name}; repeat the options that started it"
            )
        identity = photos.prepare(self.progress, read_all="sha256" in was.get("photos", ()))
        if was.get("photos", identity) != identity:
            raise FeintError(f"cannot resume {run}: it was trained on other photos than those in {photos.folder}")
        start = earlier.step if earlier else 0
        if start == recipe.steps:
            log.info("%s has already done its %d steps", run, start)
            return

        kept_out = was.get("kept_out", 0) if earlier else min(recipe.validation.photos, len(photos) // 10)
        held_back = photos.keep_out(kept_out)
        trainer = build(dtype)
        if lineage := was.get("lineage") if earlier else parent and parent.lineage():
            trainer.provenance |= sources_of(trainer.provenance, cast(Provenance, lineage[-1])) | {"lineage": lineage}
        weights = trainer.provenance.get("weights")
        if was.get("weights", weights) != weights:
            raise FeintError(f"cannot resume {run}: the weights of its source models have changed")
        processes.check_alike((identity, weights), "photos or source weights")
        hardware = describe(photos.device, dtype) + (f", {processes.size} processes" if processes.size > 1 else "")
        trainer.provenance |= {
            "photos": identity,
            "kept_out": kept_out,
            "hardware": sorted({hardware, *was.get("hardware", ())}),
            "libraries": {name: version(name) for name in ("torch", "timm", "transformers")},
        }
        if earlier:
            earlier.restore(trainer.parts)
        elif parent:
            trainer.start_from(parent, photos)
        if self.compile:
            trainer.compile()
        log.info("Training steps %d to %d on %d photos (%s)", start + 1, recipe.steps, len(photos), hardware)

        steps, each = range(start, recipe.steps), recipe.batch_size // processes.size
        batches = photos.batches(
            steps, recipe.batch_size, recipe.seed, slice(processes.rank * each, (processes.rank + 1) * each)
        )
        taken = (trainer.step(step, share, processes) for step, share in zip(steps, batches, strict=True))
        if processes.is_leader:
            self._record(trainer, zip(steps, taken, strict=True), run, start, held_back)
        else:
            for _ in taken:
                pass
        processes.wait()  # a process that fails as it exits would take the leader down before its last checkpoint

    def _record(
        self, trainer: Trainer, taken: Iterator[tuple[int, dict[str, Tensor]]], run: Path, start: int, held_back: Tensor
    ) -> None:
        """Take the steps, and keep the run folder up to date."""
        recipe, note = trainer.recipe, "training"
        saved = _save(trainer, start, run)
        remove_partial_files(run, before=time.time())
        with closing(Metrics(run, start)) as metrics:
            for step, losses in taken:
                metrics.add(losses)
                done, fooled = step + 1, {}
                validating = done == recipe.steps or done % recipe.validation.every == 0
                if validating:
                    trainer.network.eval()
                    found = trainer.validate(held_back)
                    trainer.network.train()
                    metrics.show(done, found.pictures)
                    fooled = found.fooled if trainer.provenance["kept_out"] else {}
                due = done == recipe.steps or time.monotonic() - saved > SECONDS_A_CHECKPOINT
                if due or validating or done % STEPS_A_LINE == 0:
                    note = f"training, loss {metrics.write(done, recipe.rate(step), fooled):.3f}"
                if due:
                    saved = _save(trainer, done, run)
                self.progress(done, recipe.steps, note)


def _save(trainer: Trainer, step: int, run: Path) -> float:
    parts = {name: part.state_dict() for name, part in trainer.parts.items()}
    if not all(tensor.isfinite().all() for part in parts.values() for tensor in part.values()):
        raise diverged(step)
    Checkpoint(trainer.recipe, step, trainer.provenance, parts).save(run)
    return time.monotonic()
