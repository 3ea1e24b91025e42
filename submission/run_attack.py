"""What a packed attack runs: `run.sh INPUT OUTPUT EPS`."""

import json
import logging
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from feint.attacks.clock import Clock
from feint.attacks.noise import SignNoise
from feint.attacks.registry import build_attack
from feint.core.allocator import keep_buffers_in_heap
from feint.core.errors import FeintError, Incomplete
from feint.core.onnx_runtime import has_cuda
from feint.data.budget import parse_eps
from feint.data.folders import plan_outputs
from feint.data.label_files import TARGETS_FILE

from .contract import BATCH
from .folder import FolderRun
from .generator import Generator
from .refinement import within_time

log = logging.getLogger(__name__)

REFINEMENT = "refinement.json"


def never_forfeit(job: Callable[[str], object]) -> None:
    """Run `job` on a device. Some contests forfeit a batch for a failing exit, so only a total loss gives one."""
    keep_buffers_in_heap()
    logging.basicConfig(level=logging.INFO, format="feint: %(message)s")
    for device in ("cuda", "cpu") if has_cuda() else ("cpu",):
        try:
            job(device)
        except Incomplete as error:
            log.warning("%s", error)
        except (FeintError, OSError) as error:
            if device == "cpu":
                sys.exit(f"feint: error: {error}")
            log.warning("carrying on with the CPU: %s", error)
            continue
        log.info("done, on %s", device)
        return


def main(code: str, source: str, output: str, eps: str) -> None:
    file, images = Path(code, "generator.onnx"), Path(source)
    settings = json.loads(Path(code, REFINEMENT).read_bytes()) if Path(code, REFINEMENT).exists() else None
    started = time.monotonic()

    def attack(device: str) -> None:
        generator = Generator(file, device) if file.exists() else SignNoise()
        targets = images / TARGETS_FILE if generator.needs_targets else None
        run = FolderRun(plan_outputs(images, Path(output), overwrite=True), parse_eps(eps), targets, stamped=False)
        if not settings:
            run(generator)
            return
        os.environ |= {"FEINT_WEIGHTS": str(Path(code, "weights")), "HF_HUB_OFFLINE": "1"}
        Clock.incomplete_status = 0
        clock = Clock(settings["time_limit"] * run.count / BATCH, started)
        within_time(clock, run, lambda: _refinement(file, settings["models"]), file)

    never_forfeit(attack)


def _refinement(file: Path, models: list[str]) -> Any:
    """The one-pass results are written by now, so a failure here must not cost them."""
    try:
        return build_attack("refine", generator=file, models=models)
    except FeintError as error:
        log.warning("keeping the one-pass results: %s", error)
        sys.exit(0)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit("usage: run.sh INPUT OUTPUT EPS")
    main(*sys.argv[1:])
