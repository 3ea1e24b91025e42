"""Attacking a folder: each core reads, perturbs and writes an image of its own."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from .attack import Attack
from .errors import FeintError, Incomplete
from .files import remove_partial_files, write_whole
from .images import Picture, read_picture
from .parallel import in_lists, threaded_map
from .plan import Plan
from .png import Stamp, encode_png, read_stamp
from .progress import Progress, silent

log = logging.getLogger(__name__)

STRAGGLER_SECONDS = 3600  # another machine's shard may be stalled, or its clock behind


@dataclass
class AttackReport:
    device: str
    eps: int
    written: int = 0
    kept: int = 0  # already done, when resuming
    failed: dict[str, str] = field(default_factory=dict)  # the error for each input name


def attack_folder(
    attack: Attack,
    plan: Plan,
    eps: int,
    *,
    targets: Mapping[str, int] | None = None,
    resume: bool = False,
    compress: bool = False,
    stamped: bool = True,
    progress: Progress = silent,
) -> AttackReport:
    """`targets` go by the input's names."""
    started, aims = time.time(), targets or {}
    source, output, names = plan.source, plan.output, plan.names

    def open_input(name: str) -> tuple[Picture, Stamp | None] | str | None:
        """The work to do, or why its input is unreadable, or None if it is done."""
        try:
            picture = read_picture(source / names[name])
        except FeintError as error:
            return f"{error}; {output / name} is left from an earlier run" if (output / name).exists() else str(error)
        aim = {"target": aims[names[name]]} if aims else {}
        stamp = attack.identity | aim | {"eps": eps, "input": picture.digest()} if stamped else None
        return None if resume and read_stamp(output / name, whole=True) == stamp else (picture, stamp)

    def finish(batch: list[str]) -> list[bool | str]:
        """For each, whether it had to be written, or why its input is unreadable. A failure to write stops the run."""
        opened = {name: open_input(name) for name in batch}
        work = {name: found for name, found in opened.items() if isinstance(found, tuple)}
        results = attack.perturb([(picture.pixels, aims.get(names[name])) for name, (picture, _) in work.items()], eps)
        for (name, (picture, stamp)), pixels in zip(work.items(), results, strict=True):
            write_whole(output / name, encode_png(replace(picture, pixels=pixels), stamp, compress=compress))
        return [found if isinstance(found, str) else found is not None for found in opened.values()]

    report, threaded = AttackReport(attack.device, eps), attack.threaded and len(names) > 1
    outcomes = chain.from_iterable(threaded_map(finish, in_lists(names, attack.batch_size), threaded))
    for done, (outcome, name) in enumerate(zip(outcomes, names.values(), strict=True), 1):
        if isinstance(outcome, str):
            log.error("%s", outcome)
            report.failed[name] = outcome
        else:
            report.written += outcome
            report.kept += not outcome
        progress(done, len(names), "attacking")
    remove_partial_files(output, before=started - (STRAGGLER_SECONDS if plan.shared else 0))
    if report.failed:
        raise Incomplete(f"{len(report.failed)} of {len(names)} images could not be read", report)
    return report
