"""Running experiments by name, and writing what they found."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from feint.benchmarks.scoring.cache import library_versions
from feint.core.files import write_whole

from .apr import DOMAINS, Apr
from .atn import Atn
from .experiment_cache import ExperimentCache
from .results import page, summary, to_json

log = logging.getLogger(__name__)

PAPERS = {"atn": Atn, "apr": Apr}
# Data whose absence should show before hours of training.
NEEDS = {
    "apr-cross-domain": DOMAINS,
    "apr-generator": ("photos", "paintings", "nips17/images", "nips17/dev_dataset.csv"),
    "apr-detection": ("coco/images", "coco/instances.json", "photos", "paintings"),
    "apr-segmentation": ("davis/JPEGImages/480p", "davis/Annotations/480p", "photos", "paintings"),
}


def run_experiments(names: list[str], cache: ExperimentCache) -> Iterator[dict[str, Any]]:
    """`atn-table-1` is the method `table_1` of `Atn`."""
    for name in names:
        for needed in NEEDS.get(name, ()):
            cache.data(needed)
    papers = {paper: PAPERS[paper](cache) for paper in dict.fromkeys(name.partition("-")[0] for name in names)}
    for name in names:
        paper, _, part = name.partition("-")
        cache.runs, cache.scores = {}, []
        tables = getattr(papers[paper], part.replace("-", "_"))()
        results = {
            "experiment": name,
            "scale": "full" if cache.full else "reduced",
            "settings": list(cache.settings),
            "tables": [asdict(table) for table in tables],
            "runs": cache.runs,
            "scores": [summary(report) for report in cache.scores],
            "libraries": library_versions(),
        }
        write_whole(cache.place(f"{name}.json"), [to_json(results).encode()])
        write_whole(cache.place(f"{name}.md"), [f"# {name}, {results['scale']} scale\n\n{page(results)}\n".encode()])
        log.info("Wrote %s", cache.place(f"{name}.md"))
        yield results
