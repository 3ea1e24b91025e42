"""Refining the generator's output, for a number of passes or until a time limit."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feint.attacks.base import Attack
from feint.attacks.clock import Clock
from feint.core.errors import FeintError, Incomplete
from feint.data.classes import IMAGENET_CLASSES
from feint.models.catalog import REFINEMENT_SOURCES

from .generator import load_generator

if TYPE_CHECKING:
    from feint.attacks.gradient.refine import Refinement
    from feint.attacks.in_memory import MemoryRun

    from .folder import FolderRun

log = logging.getLogger(__name__)

PASSES = 100
LOADING_SECONDS = 12.0  # in less, PyTorch and the models might not load


def load_refinement(
    generator: str | Path | None = None,
    models: Any = REFINEMENT_SOURCES,
    refine: int = PASSES,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
) -> Refinement:
    from feint.attacks.gradient.refine import Refinement

    named = load_generator(generator, "cpu") if generator else None

    def one_pass(aimed: bool) -> Attack | None:
        if named:
            named.check_inputs(aimed, False)
            return named
        return load_generator("targeted" if aimed else "default", "cpu") if knows_imagenet else None

    attack = Refinement(one_pass, refine, models, seed, device, precision)
    knows_imagenet = attack.models[0].info.classes == IMAGENET_CLASSES
    if named and named.classes:
        attack.targets = named.targets
    # What a generator has trained against is white-box too.
    starts = [each.identity for each in ([named] if named else filter(None, map(one_pass, (False, True))))]
    for key in ("sources", "weights"):
        attack.identity[key] = list(dict.fromkeys(name for each in (attack.identity, *starts) for name in each[key]))
    attack.identity |= {
        "generators": [each["sha256"] for each in starts],
        "own_sources": any(each["own_sources"] for each in (attack.identity, *starts)),
    }
    return attack


def within_time(
    clock: Clock,
    run: FolderRun | MemoryRun,
    load: Callable[[], Any],
    generator: str | Path | None,
    own_models: bool = False,
) -> Any:
    """Make the one-pass result for every image first, and then replace it with what there is time to refine.

    A user's `own_models` are loaded before that, so that a mistake in them replaces no earlier output.
    """
    attack = load() if own_models and clock.left > LOADING_SECONDS else None
    aimed = run.targets is not None
    if own_models and aimed and not (attack or generator):
        raise FeintError(f"{clock.seconds:g} s leaves no time to load the models that know the targets' classes")
    if attack and aimed and not attack.one_pass(aimed):  # no generator can aim at these classes
        clock.images = run.count
        return run(attack.timed(clock))
    started, result = time.monotonic(), None
    try:
        result = run.draft(load_generator(generator or ("targeted" if aimed else "default"), "cpu"))
    except Incomplete:  # the other images are still worth refining
        if clock.left < LOADING_SECONDS:
            raise
    clock.images, clock.overhead = run.count, 1.5 * (time.monotonic() - started) / max(1, run.count)
    if result is None or clock.left > (0 if attack else LOADING_SECONDS):
        with clock.enforced(complete=result is not None):
            return run((attack or load()).timed(clock), until=clock.is_out)
    log.warning("%g s leaves no time to refine, so these are the one-pass results", clock.seconds)
    return result
