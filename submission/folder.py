"""Attacking a folder: each core reads, perturbs and writes an image of its own."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from feint.attacks.base import Attack, Example
from feint.attacks.targets import labels_from_file, targets_from_file
from feint.core.errors import FeintError, ImageError, Incomplete, is_out_of_memory
from feint.core.files import remove_partial_files, write_whole
from feint.core.parallel import in_lists, threaded_map
from feint.core.progress import Progress, silent
from feint.data.folders import Plan
from feint.data.images import Picture, read_picture
from feint.data.png import Stamp, encode_png, read_stamp

log = logging.getLogger(__name__)

STRAGGLER_SECONDS = 3600  # another machine's shard may be stalled, or its clock behind


_Outcome = Literal["written", "kept"] | FeintError


class _Task(NamedTuple):
    picture: Picture
    example: Example
    stamp: Stamp | None


@dataclass
class AttackReport:
    device: str
    eps: int
    written: int = 0
    kept: int = 0  # already done, when resuming
    failed: dict[str, str] = field(default_factory=dict)  # the error for each input name


def _attack_folder(
    attack: Attack, run: "FolderRun", classes: Mapping[str, Mapping[str, int]], until: Callable[[], bool]
) -> AttackReport:
    """One image's failure stops no other, unless it is in writing. `classes` go by the input's names."""
    started, plan, output, eps = time.time(), run.plan, run.plan.output, run.eps

    def read(name: str) -> _Task | _Outcome:
        try:
            picture = read_picture(plan.source / plan.names[name])
        except FeintError as error:
            return (
                FeintError(f"{error}; {output / name} is left from an earlier run")
                if (output / name).exists()
                else error
            )
        known = {key: found[plan.names[name]] for key, found in classes.items()}
        stamp = attack.identity | known | {"eps": eps, "input": picture.digest()} if run.stamped else None
        if run.resume and read_stamp(output / name, whole=True) == stamp:
            return "kept"
        return _Task(picture, Example(picture.pixels, **known), stamp)

    def finish(batch: list[str]) -> list[_Outcome]:
        if until() and all((output / name).exists() for name in batch):
            return ["written"] * len(batch)
        try:
            found = {name: read(name) for name in batch}
            tasks = {name: task for name, task in found.items() if isinstance(task, _Task)}
            results = attack.perturb([task.example for task in tasks.values()], eps)
            for (name, task), pixels in zip(tasks.items(), results, strict=True):
                write_whole(
                    output / name, encode_png(replace(task.picture, pixels=pixels), task.stamp, compress=run.compress)
                )
            return ["written" if isinstance(each, _Task) else each for each in found.values()]
        except (ImageError, MemoryError, RuntimeError) as error:
            if not (isinstance(error, ImageError) or is_out_of_memory(error)):
                raise
            problem = str(error) if isinstance(error, ImageError) else "out of memory"
        if len(batch) > 1:
            return [outcome for name in batch for outcome in finish([name])]
        return [FeintError(f"cannot attack {plan.source / plan.names[batch[0]]}: {problem}")]

    report, threaded = AttackReport(attack.device, eps), attack.threaded and len(plan.names) > 1
    outcomes = chain.from_iterable(threaded_map(finish, in_lists(plan.names, attack.batch_size), threaded))
    for done, (outcome, name) in enumerate(zip(outcomes, plan.names.values(), strict=True), 1):
        if isinstance(outcome, FeintError):
            log.error("%s", outcome)
            report.failed[name] = str(outcome)
        report.written += outcome == "written"
        report.kept += outcome == "kept"
        run.progress(done, len(plan.names), "attacking")
    remove_partial_files(output, before=started - (STRAGGLER_SECONDS if plan.shared else 0))
    if report.failed:
        raise Incomplete(f"{len(report.failed)} of {len(plan.names)} images could not be read or attacked", report)
    return report


@dataclass(frozen=True)
class FolderRun:
    """Attacks a folder, with the targets and labels that its files give."""

    plan: Plan
    eps: int
    targets: Path | None = None
    labels: Path | None = None
    label_base: int | None = None
    resume: bool = False
    compress: bool = False
    stamped: bool = True
    progress: Progress = silent

    @property
    def count(self) -> int:
        return len(self.plan.names)

    def __call__(self, attack: Attack, until: Callable[[], bool] = lambda: False) -> AttackReport:
        """Once `until` is true, the other images keep their drafts."""
        attack.check_inputs(bool(self.targets), bool(self.labels))
        # Of every shard's images, so that all shards read the numbers alike.
        targets = self.targets and targets_from_file(attack, self.targets, self.plan.inputs, self.label_base)
        labels = self.labels and labels_from_file(attack, self.labels, self.plan, self.label_base)
        return _attack_folder(
            attack, self, {key: found for key, found in {"target": targets, "label": labels}.items() if found}, until
        )

    def draft(self, attack: Attack) -> AttackReport:
        """With an attack that uses no labels, and perhaps no targets. When resuming, it fills only the gaps."""
        names = {
            key: name
            for key, name in self.plan.names.items()
            if not (self.resume and (self.plan.output / key).exists())
        }
        plan = replace(self.plan, names=names)
        report = replace(self, plan=plan, labels=None, targets=self.targets if attack.needs_targets else None)(attack)
        return replace(report, kept=self.count - len(names))
