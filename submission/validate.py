"""Checking a submission against the contract, with a real run on one batch."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from feint.core.errors import FeintError
from feint.data.budget import linf
from feint.data.classes import IMAGENET_CLASSES
from feint.data.images import SIDE, Pixels, find_images, read_picture, resize
from feint.submission.sandbox.choice import check_choice, choose_sandbox
from feint.submission.sandbox.probe import NoSandbox
from feint.submission.sandbox.running import Run, Runner

from .archive import open_submission
from .contract import BATCH, RESULT_FILE, check_time_limit
from .outputs import read_image, read_result

log = logging.getLogger(__name__)


@dataclass
class Validation:
    failures: list[str] = field(default_factory=list)
    not_run: str | None = None  # why, if only the static checks were done
    track: str | None = None
    sandbox: str | None = None
    images: int = 0
    seconds: float | None = None
    log: str = ""  # what the submission printed

    def __bool__(self) -> bool:
        return not self.failures and not self.not_run


def validate(
    path: Path, images: Path | None, eps: int, time_limit: float, sandbox: str, gpu: bool = False
) -> Validation:
    check_choice(sandbox)
    check_time_limit(time_limit)
    rng = np.random.default_rng(0)
    batch = {f"{rng.bytes(8).hex()}.png": pixels for pixels in _samples(images, rng)}
    targets = {name: int(rng.integers(1, IMAGENET_CLASSES + 1)) for name in batch}
    result = Validation(images=len(batch))
    try:
        with open_submission(path) as submission:
            result.track = submission.track
            if not submission.entry_point.endswith(".sh"):
                log.warning("the entry point is not a .sh script, which draws a warning from the organisers")
            runner = Runner(submission, choose_sandbox(submission, sandbox, gpu), eps, time_limit)
            with runner.run(batch, targets) as run:
                result.sandbox, result.seconds, result.log = runner.sandbox.description, run.seconds, run.log
                if run.failure and run.failure.kind == "not_run":
                    result.not_run = run.failure.message
                elif run.failure:
                    result.failures.append(run.failure.message)
                elif submission.track == "defense":
                    result.failures += _check_labels(run.output, batch)
                else:
                    result.failures += _check_images(run, batch, eps)
    except NoSandbox as error:
        result.not_run = str(error)
    except FeintError as error:
        result.failures.append(str(error))
    return result


def _samples(folder: Path | None, rng: np.random.Generator) -> list[Pixels]:
    """The user's images, or a full batch of smooth random ones that reach black and white."""
    if folder:
        return [resize(read_picture(folder / name).pixels, SIDE, SIDE) for name in find_images(folder)[:BATCH]]
    return [resize(rng.integers(-64, 320, (6, 6, 3)).clip(0, 255).astype(np.uint8), SIDE, SIDE) for _ in range(BATCH)]


def _check_images(run: Run, batch: Mapping[str, Pixels], eps: int) -> Iterator[str]:
    """One line for each kind of fault."""
    faults: dict[str, list[str]] = {}
    for name, clean in batch.items():
        try:
            if (largest := linf(read_image(run.output / name, strict=True), clean)) > eps:
                raise FeintError(f"{name} is over the budget: it moves by {largest} levels at eps {eps}")
        except FeintError as error:
            kind = " ".join(word for word in str(error).split()[1:5] if word.rstrip(":").isalpha())
            faults.setdefault(kind, []).append(str(error))
    for first, *others in faults.values():
        yield first + (f" (and {len(others)} more like it)" if others else "")
    if stray := next((name for name in run.listing if name not in batch), None):
        if faults:
            yield f"the output's names must be the input's, and {stray} is not"
        else:
            log.warning("the output also holds %s, which the organisers ignore", stray)


def _check_labels(output: Path, batch: Mapping[str, Pixels]) -> Iterator[str]:
    labels = read_result(output, batch)
    if missing := [name for name in batch if name not in labels]:
        yield f"{RESULT_FILE} has no name,label row for {len(missing)} of {len(batch)} images, such as {missing[0]}"
    if wrong := [label for label in labels.values() if not 1 <= label <= IMAGENET_CLASSES]:
        yield f"{RESULT_FILE} has the label {wrong[0]}, and labels run from 1 to {IMAGENET_CLASSES}"
