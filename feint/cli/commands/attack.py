"""`feint attack`."""

import time
from typing import Any

import feint
from feint.attacks.clock import Clock
from feint.cli import options
from feint.cli.command import argument, command, flag
from feint.cli.console import progress_meter, say


@command(
    [feint.attack, feint.load_attack],
    argument("source", "INPUT"),
    argument("output", "OUTPUT"),
    *(options.EPS, options.GENERATOR, options.TARGETS, options.LABELS, options.LABEL_BASE),
    *(argument("--method", "NAME"), options.MODELS, argument("--steps", "N", type=int)),
    argument("--copies", "N", type=int),
    *(argument("--refine", "PASSES", type=int), options.TIME_LIMIT, options.CHAIN, argument("--surrogate", "RUN")),
    *options.RUNTIME,
    *(flag("--resume"), flag("--compress"), argument("--shard", "K/N")),
)
def run(**typed: Any) -> None:
    started, Clock.incomplete_status = time.perf_counter(), 1
    with progress_meter() as meter:
        report = feint.attack(progress=meter, **typed)
    kept = f" and kept {report.kept}" if report.kept else ""
    facts = f"eps {report.eps}, {report.device}, {time.perf_counter() - started:.1f} s"
    say(f"Wrote {report.written} images{kept} in {typed['output']} ({facts})")
