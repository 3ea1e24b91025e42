"""Running experiments by name, and writing what they found."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from feint.benchmarks.cache import library_versions
from feint.submission.files import write_whole

from .apr import DOMAINS, Apr
from .atn import Atn
from .findings import page, summary, to_json
from .workshop import Workshop

log = logging.getLogger(__name__)

PAPERS = {"atn": Atn, "apr": Apr}
# Data whose absence should show before hours of training.
NEEDS = {
    "apr-cross-domain": DOMAINS,
    "apr-generator": ("photos", "paintings", "nips17/images", "nips17/dev_dataset.csv"),
    "apr-detection": ("coco/images", "coco/instances.json", "photos", "paintings"),
    "apr-segmentation": ("davis/JPEGImages/480p", "davis/Annotations/480p", "photos", "paintings"),
}


def run_experiments(names: list[str], shop: Workshop) -> Iterator[dict[str, Any]]:
    """`atn-table-1` is the method `table_1` of `Atn`."""
    for name in names:
        for needed in NEEDS.get(name, ()):
            shop.data(needed)
    papers = {paper: PAPERS[paper](shop) for paper in dict.fromkeys(name.partition("-")[0] for name in names)}
    for name in names:
        paper, _, part = name.partition("-")
        shop.runs, shop.scores = {}, []
        tables = getattr(papers[paper], part.replace("-", "_"))()
        findings = {
            "experiment": name,
            "scale": "full" if shop.full else "reduced",
            "settings": list(shop.settings),
            "tables": [asdict(table) for table in tables],
            "runs": shop.runs,
            "scores": [summary(report) for report in shop.scores],
            "libraries": library_versions(),
        }
        write_whole(shop.place(f"{name}.json"), [to_json(findings).encode()])
        write_whole(shop.place(f"{name}.md"), [f"# {name}, {findings['scale']} scale\n\n{page(findings)}\n".encode()])
        log.info("Wrote %s", shop.place(f"{name}.md"))
        yield findings
