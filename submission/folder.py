"""Attacking a folder: each core reads, perturbs and writes an image of its own."""

import logging
import time
from dataclasses import dataclass, field, replace
from typing import Protocol

from .errors import FeintError, Incomplete
from .files import remove_partial_files, write_whole
from .images import Pixels, read_picture
from .parallel import threaded_map
from .plan import Plan
from .png import Stamp, encode_png, read_stamp
from .progress import Progress, silent

log = logging.getLogger(__name__)


class Attack(Protocol):
    identity: Stamp  # all that decides the output, besides the image and eps
    device: str
    threaded: bool  # whether each core should take an image of its own

    def __call__(self, pixels: Pixels, eps: int) -> Pixels: ...


@dataclass
class AttackReport:
    device: str
    written: int = 0
    kept: int = 0  # already done, when resuming
    failed: dict[str, str] = field(default_factory=dict)  # the error for each input name


def attack_folder(
    attack: Attack,
    plan: Plan,
    eps: int,
    *,
    resume: bool = False,
    stamped: bool = True,
    progress: Progress = silent,
) -> AttackReport:
    started = time.time()
    source, output, names = plan.source, plan.output, plan.names

    def finish(name: str) -> bool | str:
        """Whether it had to be written, or why its input is unreadable. A failure to write stops the run."""
        try:
            picture = read_picture(source / names[name])
        except FeintError as error:
            return f"{error}; {output / name} is left from an earlier run" if (output / name).exists() else str(error)
        stamp = attack.identity | {"eps": eps, "input": picture.digest()} if stamped else None
        if resume and read_stamp(output / name, whole=True) == stamp:
            return False
        write_whole(output / name, encode_png(replace(picture, pixels=attack(picture.pixels, eps)), stamp))
        return True

    report = AttackReport(attack.device)
    for done, (outcome, name) in enumerate(
        zip(threaded_map(finish, names, attack.threaded), names.values(), strict=True), 1
    ):
        if isinstance(outcome, str):
            log.error("%s", outcome)
            report.failed[name] = outcome
        else:
            report.written += outcome
            report.kept += not outcome
        progress(done, len(names), "attacking")
    remove_partial_files(output, before=started)
    if report.failed:
        raise Incomplete(f"{len(report.failed)} of {len(names)} images could not be read", report)
    return report
