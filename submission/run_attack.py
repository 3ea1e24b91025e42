"""What a packed attack runs: `run.sh INPUT OUTPUT EPS`."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path

from feint.attacks.targets import targets_from_file
from feint.core.allocator import keep_buffers_in_heap
from feint.core.errors import FeintError, Incomplete
from feint.core.onnx_runtime import has_cuda
from feint.data.budget import parse_eps
from feint.data.folders import plan_outputs
from feint.data.label_files import TARGETS_FILE

from .folder import attack_folder
from .generator import Generator

log = logging.getLogger(__name__)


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
    def attack(device: str) -> None:
        plan = plan_outputs(Path(source), Path(output), overwrite=True)
        generator = Generator(Path(code, "generator.onnx"), device)
        aimed = generator.needs_targets
        targets = targets_from_file(generator, Path(source, TARGETS_FILE), plan.inputs, None) if aimed else None
        attack_folder(generator, plan, parse_eps(eps), targets=targets, stamped=False)

    never_forfeit(attack)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit("usage: run.sh INPUT OUTPUT EPS")
    main(*sys.argv[1:])
