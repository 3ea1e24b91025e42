"""The files of a packed defence: ONNX classifiers behind a chain of defences."""

import ast
import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from feint.core import formats
from feint.core.errors import FeintError
from feint.data.classes import IMAGENET_CLASSES
from feint.defenses.base import Defense
from feint.defenses.folder import check_defender
from feint.models.loaders.onnx_file import OnnxClassifier, model_files

from .pack import Files, runner_files
from .run_defense import SETTINGS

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


def defense_files(classifiers: Sequence[OnnxClassifier], defense: Defense) -> Files:
    check_defender(classifiers, defense)
    if not (info := classifiers[0].info).imagenet_sized:
        log.warning("the competition has %d classes, and this defence answers with %d", IMAGENET_CLASSES, info.classes)
    files, declarations, steps = runner_files("run_defense"), [], []
    for index, model in enumerate(classifiers):
        files |= {f"models/{index}/{name}": content for name, content in model_files(model.path).items()}
        declared = {"model": f"models/{index}/{model.path.name}", "name": model.name, "output": model.output}
        declarations.append({"declared": declared, "preprocessing": model.preprocessing.to_json()})
    for index, step in enumerate(defense.chain):
        if step.function and not (step.key or step.file):
            raise FeintError("a packed defence cannot hold a live function; name it as FILE.py:NAME")
        name = f"steps/step{index}{step.file.suffix}" if step.file else ""
        if step.file:
            files[name] = step.file.read_bytes()
            if not step.key:
                _check_imports(step.file)
        steps.append(
            step.name if not name else f"purifier:{name}" if step.key else f"{name}:{step.name.rpartition(':')[2]}"
        )
    settings = {"format": formats.ARCHIVE, "models": declarations, "defenses": steps}
    return files | {SETTINGS: json.dumps(settings, indent=2).encode()}
