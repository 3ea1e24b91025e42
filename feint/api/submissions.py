"""`feint.pack`, `feint.validate` and `feint.arena`."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feint.core.errors import FeintError, Incomplete, needs_extra, suggest
from feint.core.progress import Progress, silent
from feint.models.catalog import DEFENDED_MODELS, REFINEMENT_SOURCES
from feint.submission.contract import SECONDS_A_BATCH, TRACKS

from .arguments import PathLike, as_list
from .rivals import pack_rivals
from .scoring import DEFAULT_DEFENSE

if TYPE_CHECKING:
    from feint.submission.arena.standings import Standings
    from feint.submission.validate import Validation

log = logging.getLogger(__name__)


def pack(
    archive: PathLike,
    *,
    track: str = "attack",
    generator: PathLike | None = None,
    time_limit: float | None = None,
    models: Any = None,
    defenses: Any = None,
    container: str | None = None,
    container_gpu: str | None = None,
    overwrite: bool = False,
) -> tuple[str, str]:
    """Write a self-contained submission.

    Args:
        archive: The zip file to write.
        track: The competition's track.
        generator: For the attack tracks: a shipped generator's name, or an exported file.
        time_limit: For the attack tracks: refine, in this many seconds for 100 images.
        models: A defence's classifiers, or the models that an attack refines on.
        defenses: For a defence: its steps, applied in turn.
        container: Your name for the CPU image.
        container_gpu: Your name for the GPU image.
        overwrite: Replace files that feint did not make.

    Returns:
        The names of the CPU and GPU images.
    """
    from feint.submission.pack import attack_files, check_destination, write_archive

    if track not in TRACKS:
        raise FeintError(f"no track '{track}'; {suggest(track, TRACKS)}")
    if track == "defense" and (generator, time_limit) != (None, None):
        raise FeintError("--generator and --time-limit are for the attack tracks")
    if track != "defense" and (defenses is not None or (models is not None and time_limit is None)):
        raise FeintError("--defenses and --models are for --track defense; an attack takes --models with --time-limit")
    cpu, gpu = ("feint:cpu", "feint:gpu") if time_limit is None else ("feint:torch",) * 2
    images = container or container_gpu or cpu, container_gpu or container or gpu
    check_destination(Path(archive), images, overwrite)
    if track == "defense":
        files = _defense_files(as_list(models or DEFENDED_MODELS), as_list(defenses or DEFAULT_DEFENSE))
    else:
        targeted = track == "targeted_attack"
        files = attack_files(os.fspath(generator or ("targeted" if targeted else "default")), targeted)
    if time_limit is not None:
        with needs_extra("train"):
            from feint.submission.pack_refinement import refinement_files

        files |= refinement_files(as_list(models or REFINEMENT_SOURCES), time_limit)
    write_archive(Path(archive), track, images, files)
    return images


def _defense_files(models: list[Any], chain: list[Any]) -> dict[str, bytes]:
    from tempfile import TemporaryDirectory

    from feint.defenses.registry import parse_defense
    from feint.models.declaration import declare_all
    from feint.models.loaders.onnx_file import OnnxClassifier
    from feint.submission.pack_defense import defense_files

    defense = parse_defense(chain)  # before the slow export
    with TemporaryDirectory() as folder, needs_extra("train"):
        exported = []
        for index, declared in enumerate(declare_all(models)):
            if declared.kind == "onnx":
                exported.append(OnnxClassifier(declared, "cpu"))
            else:
                from feint.models.registry import load_models
                from feint.training.export.classifier import export_classifier

                (model,) = load_models([declared], "cpu", "float32")
                exported.append(export_classifier(model, Path(folder, f"{index}.onnx")))
        return defense_files(exported, defense)


def validate(
    archive: PathLike,
    *,
    images: PathLike | None = None,
    eps: float | str = 16,
    time_limit: float = SECONDS_A_BATCH,
    sandbox: str = "auto",
    gpu: bool = False,
) -> Validation:
    """Check anyone's submission, with a real run.

    Args:
        archive: A .zip, .tar or .tar.gz file, or a folder.
        images: Run on these, not on generated images.
        eps: The L∞ budget, in whole levels from 0 to 255.
        time_limit: Seconds for each batch of 100 images.
        sandbox: What confines the code; none runs it unconfined.
        gpu: Run container_gpu, with the GPUs.

    Returns:
        A result with `failures`, which is true only if the run was done and passed.
    """
    from feint.data.budget import parse_eps
    from feint.submission.validate import validate

    return validate(Path(archive), Path(images) if images else None, parse_eps(eps), time_limit, sandbox, gpu)


def arena(
    submissions: Sequence[PathLike],
    images: PathLike,
    labels: PathLike,
    out: PathLike,
    *,
    rivals: bool = False,
    targets: PathLike | None = None,
    label_base: int | None = None,
    eps: float | str = 16,
    time_limit: float = SECONDS_A_BATCH,
    sandbox: str = "auto",
    gpu: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Standings:
    """Play every attack against every defence.

    Args:
        submissions: Archives or folders.
        images: A folder of 299×299 images.
        labels: The organisers' CSV, or name,label rows.
        out: The folder that gets the organisers' CSV files, a page of the results, the attacks' images and the logs.
        rivals: Also play feint's own entries and some simple rivals, which it packs itself.
        targets: Each image's target class, if the labels' file does not hold them.
        label_base: What class numbers count from, if the data cannot tell.
        eps: The L∞ budget, in whole levels from 0 to 255.
        time_limit: Seconds for each batch of 100 images.
        sandbox: What confines the code; none runs it unconfined.
        gpu: Run container_gpu, with the GPUs.
        overwrite: Replace the results of an earlier contest.
        progress: Called with the work done, the work in all and a note.

    Returns:
        The standings, with `ranking(track)`.
    """
    from feint.benchmarks.reports import arena as layout
    from feint.benchmarks.reports.writing import write_page
    from feint.data.budget import parse_eps
    from feint.submission.arena.admission import admit, check_entries, check_tracks
    from feint.submission.arena.contest import Arena
    from feint.submission.arena.images import ArenaImages
    from feint.submission.contract import check_time_limit
    from feint.submission.sandbox.choice import check_choice, choose_sandbox
    from feint.submission.sandbox.running import Runner
    from feint.submission.sandbox.scratch import temporary_folder

    paths, folder, levels = [*map(Path, submissions)], Path(out), parse_eps(eps)
    check_choice(sandbox)
    check_time_limit(time_limit)
    check_entries(paths, folder, [Path(path) for path in (images, labels, targets) if path], overwrite)
    dataset = ArenaImages(Path(images), Path(labels), Path(targets) if targets else None, label_base, folder)
    with ExitStack() as stack:
        if rivals:
            packed = pack_rivals(stack.enter_context(temporary_folder()), time_limit, dataset.targets is not None)
            check_entries(paths := paths + packed, folder, [], overwrite)
        entries = admit(paths, stack, lambda each: Runner(each, choose_sandbox(each, sandbox, gpu), levels, time_limit))
        check_tracks(entries, has_targets=dataset.targets is not None)
        for runner in entries.runners:
            log.info("%s runs under %s", runner.submission.name, runner.sandbox.description)
        standings = Arena(entries, dataset, folder).play(progress)
    standings.write(folder)
    write_page(folder / "results.html", "arena.html", standings=standings, eps=levels, layout=layout)
    if shortfall := standings.shortfall():
        raise Incomplete(shortfall, standings)
    return standings
