"""`feint.reproduce`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from feint.benchmarks.papers import EXPERIMENTS, SCALES
from feint.core.errors import FeintError, needs_extra, suggest
from feint.core.progress import Progress, silent

from .arguments import PathLike, as_list

DEFAULT_OUT = "reproduction"


def reproduce(
    experiment: str,
    data: PathLike = "data",
    out: PathLike = DEFAULT_OUT,
    *,
    scale: str = "reduced",
    settings: str | Sequence[str] = (),
    models: Any = None,
    limit: int | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> list[dict[str, Any]]:
    """Run a paper's experiment. It trains what is missing, and goes on where it stopped.

    Args:
        experiment: One from `feint list experiments`, or atn or apr for all of a paper's.
        data: The folder that holds photos/, nips17/ and the other sets.
        out: The folder that gets runs, images and results.
        scale: For a CPU, or as in the paper.
        settings: Changes to every recipe, each as KEY=VALUE.
        models: Other victim classifiers.
        limit: Score this many images.
        device: Where to run.
        progress: Called with the work done, the work in all and a note.

    Returns:
        What each experiment's JSON file holds.
    """
    names = [name for name in EXPERIMENTS if experiment in (name, name.partition("-")[0])]
    if not names:
        raise FeintError(f"no experiment '{experiment}'; {suggest(experiment, [*EXPERIMENTS, 'atn', 'apr'])}")
    if scale not in SCALES:
        raise FeintError(f"no scale '{scale}'; {suggest(scale, SCALES)}")
    if limit is not None and limit < 1:
        raise FeintError(f"--limit must be at least 1, not {limit}")
    with needs_extra("train"):
        from feint.benchmarks.papers.experiment_cache import ExperimentCache
        from feint.benchmarks.papers.run import run_experiments
        from feint.core.torch_runtime import choose_device
        from feint.training.engine.distributed import join_process_group
        from feint.training.engine.loop import TrainingRun

    processes = join_process_group(choose_device(device))
    if processes.size > 1:
        raise FeintError("feint reproduce runs in one process; start it without a launcher")
    changes = [settings] if isinstance(settings, str) else settings
    victims = () if models is None else as_list(models)
    cache = ExperimentCache(
        Path(data), Path(out), scale == "full", TrainingRun(processes, progress=progress), changes, victims, limit
    )
    return list(run_experiments(names, cache))
