"""`feint.available`: what can be asked for by name."""

from collections.abc import Callable

from feint.benchmarks.reproduce import EXPERIMENTS
from feint.submission.errors import FeintError, suggest


def available(kind: str) -> dict[str, str]:
    """The bundled models, defenses, recipes, generators or experiments, each with a short description."""
    kinds: dict[str, Callable[[], dict[str, str]]] = {
        "models": _models,
        "defenses": _defenses,
        "recipes": _recipes,
        "generators": _generators,
        "experiments": EXPERIMENTS.copy,
    }
    if kind not in kinds:
        raise FeintError(f"cannot list '{kind}'; {suggest(kind, kinds)}")
    return kinds[kind]()


def _models() -> dict[str, str]:
    from feint.models.catalog import APR_CNNS, APR_TRANSFORMERS, ATN_MODELS, FILES_ONLY, HELD_OUT, SOURCES

    def needs(name: str) -> str:
        file = f"needs $FEINT_WEIGHTS/{name}.pth: {FILES_ONLY.get(name)}"
        return file if name in FILES_ONLY else "downloads from Hugging Face"

    roles = {
        "held out: scored by default": HELD_OUT,
        "source: attacked by default": SOURCES,
        "ATN paper": ATN_MODELS,
        "APR paper": APR_CNNS + APR_TRANSFORMERS,
    }
    return {
        name: f"{', '.join(role for role in roles if name in roles[role])}; {needs(name)}"
        for names in roles.values()
        for name in names
    }


def _defenses() -> dict[str, str]:
    from feint.defenses.chain import FILTERS, OTHERS

    return OTHERS | {name: f"{name}:{chosen.default:g} sets the {chosen.parameter}" for name, chosen in FILTERS.items()}


def _recipes() -> dict[str, str]:
    from .training import bundled_recipes

    return {
        name: path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        for name, path in bundled_recipes().items()
    }


def _generators() -> dict[str, str]:
    from feint.submission.generator import shipped_generators

    recipes = _recipes()
    return {name: recipes[name] for name in shipped_generators()}
