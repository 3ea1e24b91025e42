"""Loading `file.py:name`. Only what a user types as an argument gets here, never a recipe's text."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

from ..submission.errors import FeintError, cause, suggest


def names_code(text: str) -> bool:
    return ".py:" in text or text.endswith(".py")


def load_object(text: str) -> Any:
    file, colon, name = text.rpartition(".py:")
    if not colon:
        raise FeintError(f"name what to take from {text}, as in {text}:build")
    path = Path(file + ".py").absolute()
    if not path.is_file():
        raise FeintError(f"{file}.py does not exist")
    spec = importlib.util.spec_from_file_location(f"feint_user_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # so that it can import its neighbours
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise FeintError(f"{file}.py failed: {type(error).__name__}: {cause(error)}") from error
    if not hasattr(module, name):
        raise FeintError(f"{file}.py has no '{name}'; {suggest(name, (n for n in vars(module) if n[0] != '_'))}")
    return getattr(module, name)
