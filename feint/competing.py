"""`feint.pack`, `feint.validate` and `feint.arena`."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feint.submission.contest.contract import SECONDS_A_BATCH, TRACKS
from feint.submission.errors import FeintError, Incomplete, suggest
from feint.submission.progress import Progress, silent

from .arguments import PathLike, as_list, needs_extra
from .judging import DEFAULT_DEFENSE, DEFENDED_MODEL

if TYPE_CHECKING:
    from feint.benchmarks.standings import Standings
    from feint.submission.contest.validate import Validation

log = logging.getLogger(__name__)


def pack(
    archive: PathLike,
    *,
    track: str = "attack",
    generator: PathLike | None = None,
    models: Any = None,
    defenses: Any = None,
    container: str | None = None,
    container_gpu: str | None = None,
    overwrite: bool = False,
) -> tuple[str, str]:
    """Write a submission, and return the CPU and GPU images that it names."""
    from feint.submission.contest.pack import attack_files, check_destination, write_archive

    if track not in TRACKS:
        raise FeintError(f"no track '{track}'; {suggest(track, TRACKS)}")
    if generator is not None if track == "defense" else (models, defenses) != (None, None):
        raise FeintError("--generator is for the attack tracks, and --models and --defenses for --track defense")
    images = container or container_gpu or "feint:cpu", container_gpu or container or "feint:gpu"
    check_destination(Path(archive), images, overwrite)
    if track == "defense":
        files = _defense_files(as_list(models or DEFENDED_MODEL), as_list(defenses or DEFAULT_DEFENSE))
    else:
        targeted = track == "targeted_attack"
        files = attack_files(os.fspath(generator or ("targeted" if targeted else "default")), targeted)
    write_archive(Path(archive), track, images, files)
    return images


def _defense_files(models: list[Any], chain: list[Any]) -> dict[str, bytes]:
    from tempfile import TemporaryDirectory

    from feint.defenses.chain import parse_defense
    from feint.defenses.packing import defense_files
    from feint.models.declaration import declare_all
    from feint.models.loaders.onnx_file import OnnxClassifier

    parse_defense(chain)  # before the slow export
    with TemporaryDirectory() as folder, needs_extra("train"):
        exported = []
        for index, declared in enumerate(declare_all(models)):
            if declared.kind == "onnx":
                exported.append(OnnxClassifier(declared, "cpu"))
            else:
                from feint.models.registry import load_models
                from feint.training.export_classifier import export_classifier

                (model,) = load_models([declared], "cpu", "float32")
                exported.append(export_classifier(model, Path(folder, f"{index}.onnx")))
        return defense_files(exported, chain)


def validate(
    archive: PathLike,
    *,
    images: PathLike | None = None,
    eps: float | str = 16,
    time_limit: float = SECONDS_A_BATCH,
    sandbox: str = "auto",
    gpu: bool = False,
) -> Validation:
    """Check an archive or folder. The result is true only if it was run and nothing failed."""
    from feint.submission.budget import parse_eps
    from feint.submission.contest.validate import validate

    return validate(Path(archive), Path(images) if images else None, parse_eps(eps), time_limit, sandbox, gpu)


def arena(
    submissions: Sequence[PathLike],
    images: PathLike,
    labels: PathLike,
    out: PathLike,
    *,
    targets: PathLike | None = None,
    label_base: int | None = None,
    eps: float | str = 16,
    time_limit: float = SECONDS_A_BATCH,
    sandbox: str = "auto",
    gpu: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Standings:
    """Play every attack against every defence, and write the organisers' CSV files into `out`."""
    from feint.benchmarks.admission import admit, check_entries, check_tracks
    from feint.benchmarks.arena import Arena
    from feint.benchmarks.arena_images import ArenaImages
    from feint.submission.budget import parse_eps
    from feint.submission.contest.contract import check_time_limit
    from feint.submission.contest.running import Runner
    from feint.submission.contest.sandbox import check_choice, choose_sandbox

    paths, folder, levels = [*map(Path, submissions)], Path(out), parse_eps(eps)
    check_choice(sandbox)
    check_time_limit(time_limit)
    check_entries(paths, folder, [Path(path) for path in (images, labels, targets) if path], overwrite)
    dataset = ArenaImages(Path(images), Path(labels), Path(targets) if targets else None, label_base, folder)
    with ExitStack() as stack:
        entries = admit(paths, stack, lambda each: Runner(each, choose_sandbox(each, sandbox, gpu), levels, time_limit))
        check_tracks(entries, has_targets=dataset.targets is not None)
        for runner in entries.runners:
            log.info("%s runs under %s", runner.submission.name, runner.sandbox.description)
        standings = Arena(entries, dataset, folder).play(progress)
    standings.write(folder)
    if shortfall := standings.shortfall():
        raise Incomplete(shortfall, standings)
    return standings
