"""`feint.available` and `feint.samples`: what comes with feint."""

from collections.abc import Callable
from pathlib import Path

from feint.benchmarks.papers import EXPERIMENTS
from feint.core.errors import FeintError, needs_extra, suggest

from .arguments import PathLike, as_path


def available(kind: str) -> dict[str, str]:
    """Show what can be asked for by name.

    Args:
        kind: models, methods, defenses, recipes, generators or experiments.

    Returns:
        A short description under each name.
    """
    kinds: dict[str, Callable[[], dict[str, str]]] = {
        "models": _models,
        "methods": _methods,
        "defenses": _defenses,
        "recipes": _recipes,
        "generators": _generators,
        "experiments": EXPERIMENTS.copy,
    }
    if kind not in kinds:
        raise FeintError(f"cannot list '{kind}'; {suggest(kind, kinds)}")
    return kinds[kind]()


def samples(folder: PathLike) -> list[Path]:
    """Copy a few openly licensed photos to try feint on.

    Args:
        folder: Gets the photos.

    Returns:
        Their paths.
    """
    from feint.data.samples import write_samples

    with needs_extra("samples"):
        return write_samples(as_path(folder, "folder"))


def _methods() -> dict[str, str]:
    from feint.attacks.registry import METHODS

    return {name: description for name, (_, description) in METHODS.items()}


def _models() -> dict[str, str]:
    from feint.models.catalog import (
        APR_CNNS,
        APR_TRANSFORMERS,
        ATN_MODELS,
        DEFENDED_MODELS,
        FILES_ONLY,
        HELD_OUT,
        MOBILENET,
        REFINEMENT_SOURCES,
        SOURCES,
    )

    def needs(name: str) -> str:
        file = f"needs $FEINT_WEIGHTS/{name}.pth: {FILES_ONLY.get(name)}"
        hub = "PyTorch's site" if name == MOBILENET else "Hugging Face"
        return file if name in FILES_ONLY else f"downloads from {hub}"

    roles = {
        "held out: scored by default": HELD_OUT,
        "source: attacked by default": SOURCES,
        "source for refinement": REFINEMENT_SOURCES,
        "default defence": DEFENDED_MODELS,
        "ATN paper": ATN_MODELS,
        "APR paper": APR_CNNS + APR_TRANSFORMERS,
    }
    return {
        name: f"{', '.join(role for role in roles if name in roles[role])}; {needs(name)}"
        for names in roles.values()
        for name in names
    }


def _defenses() -> dict[str, str]:
    from feint.defenses.registry import DEFENSES

    return {name: entry.description for name, entry in DEFENSES.items()}


def _recipes() -> dict[str, str]:
    from feint.training.recipes import bundled_recipes

    return {
        name: path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        for name, path in bundled_recipes().items()
    }


def _generators() -> dict[str, str]:
    from feint.submission.generator import shipped_generators

    recipes = _recipes()
    return {name: recipes[name] for name in shipped_generators()}
