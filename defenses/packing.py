"""The files of a packed defence: ONNX classifiers behind a chain of defences."""

import ast
import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from feint.models.loaders.onnx_file import OnnxClassifier, model_files
from feint.submission.classes import IMAGENET_CLASSES
from feint.submission.contest.pack import Files, runner_files
from feint.submission.errors import FeintError
from feint.submission.user_code import names_code

from .chain import parse_defense
from .defend import check_defender
from .entry import SETTINGS
from .purifier import SHIPPED

log = logging.getLogger(__name__)


def _check_imports(file: Path) -> None:
    """A check outside the image would pass, with the libraries that are installed there."""
    nodes = list(ast.walk(ast.parse(file.read_bytes())))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "." for node in nodes if isinstance(node, ast.ImportFrom)]
    others = {name.partition(".")[0] for name in names} - {"numpy", "PIL", "onnxruntime", *sys.stdlib_module_names}
    if others:
        raise FeintError(
            f"{file} imports {', '.join(sorted(others))}; a packed step has only numpy, PIL and onnxruntime"
        )


def defense_files(classifiers: Sequence[OnnxClassifier], chain: Sequence[str]) -> Files:
    if not all(isinstance(part, str) for part in chain):
        raise FeintError("a packed defence cannot hold a live function; name it as FILE.py:NAME")
    check_defender(classifiers, parse_defense(chain))
    if not (about := classifiers[0].info).imagenet_sized:
        log.warning("the competition has %d classes, and this defence answers with %d", IMAGENET_CLASSES, about.classes)
    files, declarations, steps = runner_files("submission", "models", "models/loaders", "defenses"), [], []
    for index, model in enumerate(classifiers):
        files |= {f"models/{index}/{name}": content for name, content in model_files(model.path).items()}
        declared = {"model": f"models/{index}/{model.path.name}", "name": model.name, "output": model.output}
        declarations.append({"declared": declared, "preprocessing": model.preprocessing.to_json()})
    for index, step in enumerate(step.strip() for part in chain for step in part.split("+")):
        kind, _, parameter = step.partition(":")
        if names_code(step):
            file, _, function = step.rpartition(":")
            _check_imports(Path(file))
            files[f"steps/step{index}.py"], step = Path(file).read_bytes(), f"steps/step{index}.py:{function}"
        elif kind.lower() == "purifier":
            files[f"steps/{index}.onnx"], step = Path(parameter or SHIPPED).read_bytes(), f"purifier:steps/{index}.onnx"
        steps.append(step)
    return files | {SETTINGS: json.dumps({"format": 1, "models": declarations, "defenses": steps}, indent=2).encode()}
