"""Pack the default defence, and run it on each folder. The first holds clean images, which `evaluate` attacks too.

python -m feint.benchmarks.results.packed_defense LABELS FOLDER... > packed-defense.json
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

import feint
from feint.benchmarks.scoring.cache import library_versions
from feint.benchmarks.scoring.rates import wilson
from feint.benchmarks.speed.processes import FEINT, time_once
from feint.data.images import find_images, read_picture
from feint.data.label_files import read_labels
from feint.data.labels import count_right
from feint.data.png import read_stamp
from feint.defenses.registry import parse_defense
from feint.models.catalog import DEFENDED_MODELS
from feint.models.registry import load_classifiers, load_models
from feint.submission.contract import RESULT_FILE

WHITE_BOX_IMAGES = 12


class Defender(torch.nn.Module):
    """The default defence's classifiers as one model."""

    def __init__(self) -> None:
        super().__init__()
        self.models: Any = torch.nn.ModuleList(load_models(DEFENDED_MODELS, "cpu", "float32"))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return torch.stack([model(images).logits.log_softmax(1) for model in self.models]).logsumexp(0)


def white_box(clean: Path, labels: str) -> dict[str, Any]:
    model = feint.UserModel(Defender(), live=True)
    with TemporaryDirectory() as work:
        for name in find_images(clean)[:WHITE_BOX_IMAGES]:
            shutil.copy(clean / name, work)
        (point,) = feint.evaluate(work, models=model, defenses="purifier", labels=labels, eps=16)["results"]
    return dict(point)


def main(labels: str, *folders: str) -> None:
    defense, rows = parse_defense("purifier"), []
    (alone,) = load_classifiers(DEFENDED_MODELS[:1], "cpu", "auto")
    with TemporaryDirectory() as work:
        archive, code, result = (Path(work, name) for name in ("defense.zip", "code", RESULT_FILE))
        time_once([*FEINT, "pack", archive, "--track", "defense"])
        shutil.unpack_archive(archive, code)
        for folder in map(Path, folders):
            names, seconds = find_images(folder), time_once(["sh", code / "run.sh", folder, result])["seconds"]
            answers = dict(line.split(",") for line in result.read_text().splitlines())
            stamp = read_stamp(folder / names[0]) or {}
            row: dict[str, Any] = {"folder": folder.name, "n": len(names), "seconds": seconds}
            row |= {"made_by": stamp, "in_pool": defense.trained_on(stamp)}
            for key, classes in {
                "accuracy": np.array([int(answers[name]) - 1 for name in names]),
                "undefended": alone.logits([read_picture(folder / name).pixels for name in names]).argmax(1),
            }.items():
                share = count_right(read_labels(Path(labels), names), names, classes, alone.info) / len(names)
                row |= {key: share, f"{key}_interval": wilson(share, len(names))}
            rows.append(row)
    facts = {"purifier": defense.key, "models": DEFENDED_MODELS, "libraries": library_versions()}
    print(json.dumps({**facts, "results": rows, "white_box": white_box(Path(folders[0]), labels)}, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
