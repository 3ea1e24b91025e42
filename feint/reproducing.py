"""`feint.reproduce`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from feint.benchmarks.reproduce import EXPERIMENTS, SCALES
from feint.submission.errors import FeintError, suggest
from feint.submission.progress import Progress, silent

from .arguments import PathLike, as_list, needs_extra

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
    """Run one experiment, or all of `atn` or `apr`, and return what each one's JSON file holds."""
    names = [name for name in EXPERIMENTS if experiment in (name, name.partition("-")[0])]
    if not names:
        raise FeintError(f"no experiment '{experiment}'; {suggest(experiment, [*EXPERIMENTS, 'atn', 'apr'])}")
    if scale not in SCALES:
        raise FeintError(f"no scale '{scale}'; {suggest(scale, SCALES)}")
    if limit is not None and limit < 1:
        raise FeintError(f"--limit must be at least 1, not {limit}")
    with needs_extra("train"):
        from feint.benchmarks.reproduce.run import run_experiments
        from feint.benchmarks.reproduce.workshop import Workshop
        from feint.training.hardware import choose_device
        from feint.training.loop import Job
        from feint.training.team import join_team

    team = join_team(choose_device(device))
    if team.size > 1:
        raise FeintError("feint reproduce runs in one process; start it without a launcher")
    changes = [settings] if isinstance(settings, str) else settings
    victims = () if models is None else as_list(models)
    shop = Workshop(Path(data), Path(out), scale == "full", Job(team, progress=progress), changes, victims, limit)
    return list(run_experiments(names, shop))
