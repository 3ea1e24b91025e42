"""Loading `file.py:name`. Only what a user types as an argument gets here, never a recipe's text."""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import FeintError, cause, suggest


def names_code(text: str) -> bool:
    return ".py:" in text or text.endswith(".py")


def load_object(text: str, build: Callable[[Any], Any] = lambda found: found) -> Any:
    """`build` finishes the object while the file's neighbours can still be imported."""
    file, colon, name = text.rpartition(".py:")
    if not colon:
        raise FeintError(f"name what to take from {text}, as in {text}:build")
    path = Path(file + ".py").absolute()
    if not path.is_file():
        raise FeintError(f"{file}.py does not exist")
    spec = importlib.util.spec_from_file_location(f"feint_user_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        with _neighbours(path.parent):
            spec.loader.exec_module(module)
            if hasattr(module, name):
                return build(getattr(module, name))
    except (Exception, SystemExit) as error:  # a script may parse its arguments as it is imported
        raise FeintError(f"{file}.py failed: {type(error).__name__}: {cause(error)}") from error
    raise FeintError(f"{file}.py has no '{name}'; {suggest(name, (n for n in vars(module) if n[0] != '_'))}")


@contextmanager
def _neighbours(folder: Path) -> Iterator[None]:
    """Forget a folder's modules afterwards, or a second model would get the first one's `layers.py`."""
    before = {name.partition(".")[0] for name in sys.modules}
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        local = {path.stem for path in folder.iterdir() if path.suffix == ".py" or any(path.glob("*.py"))} - before
        for name in [name for name in sys.modules if name.partition(".")[0] in local]:
            del sys.modules[name]
