"""`feint.evaluate`."""

from __future__ import annotations

import logging
from contextlib import closing
from typing import TYPE_CHECKING, Any

from feint.core.errors import FeintError, Incomplete, check_distinct, needs_extra
from feint.core.progress import Progress, silent

from .arguments import PathLike, as_list, optional_path, sized_for

if TYPE_CHECKING:
    from feint.benchmarks.robustness.report import Evaluation

log = logging.getLogger(__name__)


def evaluate(
    images: Any,
    *,
    models: Any,
    labels: Any = None,
    defenses: Any = "none",
    eps: Any = "1,2,4,8",
    label_base: int | None = None,
    steps: int = 100,
    queries: int = 5000,
    min_accuracy: float | None = None,
    seed: int = 0,
    cache: bool = True,
    device: str = "auto",
    precision: str = "float32",
    json: PathLike | None = None,
    html: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Evaluation:
    """Find how robust a model is: its accuracy against eps, under the worst of several attacks.

    Args:
        images: A folder of images. In Python also anything that `attack` takes; a `DataLoader` brings its labels.
        models: timm or transformers names, or your own files. In Python also torch modules and `UserModel`s.
        labels: True labels or class folders; without them, a changed answer counts as wrong. In Python, for images in
            memory: an index from 0 or a name for each.
        defenses: Each is attacked through; chain with +, as in jpeg:75+noise. In Python also functions.
        eps: The L∞ budgets, in whole levels.
        label_base: What class numbers count from, if the data cannot tell.
        steps: For each run of APGD.
        queries: For the Square attack, on each image; 0 leaves it out.
        min_accuracy: Fail if any robust accuracy is below this fraction.
        seed: For everything random.
        cache: Keep each image's verdict, so that a stopped run goes on where it was; on by default.
        device: Where to run.
        precision: For timm and transformers models.
        json: Write every figure.
        html: Write a page with the curves and examples.
        overwrite: Replace files that feint did not make.
        progress: Called with the work done, the work in all and a note.

    Returns:
        What the JSON report holds.
    """
    from feint.benchmarks.reports import robustness
    from feint.benchmarks.reports.writing import ReportFiles, write_page
    from feint.benchmarks.robustness.evaluation import Robustness
    from feint.benchmarks.scoring.cache import Cache, default_cache
    from feint.data.budget import parse_eps
    from feint.data.sources import open_source
    from feint.data.truth import TruthFiles
    from feint.defenses.registry import parse_defense
    from feint.models.registry import load_classifiers

    budgets = sorted({parse_eps(each) for each in as_list(eps.tolist() if hasattr(eps, "tolist") else eps)})
    if not (budgets and type(steps) is type(queries) is int and steps >= 1 and queries >= 0):
        raise FeintError("evaluate needs at least one eps, and whole numbers: steps of 1 or more, queries of 0 or more")
    if min_accuracy is not None and not 0 <= min_accuracy <= 1:
        raise FeintError(f"--min-accuracy is a fraction from 0 to 1, not {min_accuracy:g}")
    chains = [parse_defense(spec) for spec in as_list(defenses)]
    check_distinct("defence", [chain.name for chain in chains])
    source = open_source(images, "images")
    names = list(source.names(skip=()).values())
    truth = TruthFiles.of(source, labels, None, label_base, names, with_targets=False)
    files = ReportFiles(optional_path(json, "json"), None, optional_path(html, "html"))
    files.check(truth.files, overwrite)
    with needs_extra("train"), closing(Cache(default_cache() if cache else None)) as kept:
        classifiers = load_classifiers(sized_for(models, source.tensor_sizes), device, precision)
        truth.check([model.info for model in classifiers], source.folder)
        run = Robustness(source, names, budgets, steps, queries, seed, kept, progress)
        report = run.evaluate(classifiers, chains, truth)
    for warning in robustness.warnings(report):
        log.warning("%s", warning)
    examples = robustness.examples(run.verdicts, [model.info for model in classifiers])
    files.write(
        report,
        html=lambda path: write_page(path, "robustness.html", report=report, examples=examples, layout=robustness),
    )
    if problem := robustness.shortfall(report, min_accuracy):
        raise Incomplete(problem, report)
    return report
