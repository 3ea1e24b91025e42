"""`feint.available`: what can be asked for by name."""

from collections.abc import Callable

from .submission.errors import FeintError, suggest


def available(kind: str) -> dict[str, str]:
    """The bundled models, defenses, recipes or generators, each with a short description."""
    kinds: dict[str, Callable[[], dict[str, str]]] = {
        "models": _models,
        "defenses": _defenses,
        "recipes": _recipes,
        "generators": _generators,
    }
    if kind not in kinds:
        raise FeintError(f"cannot list '{kind}'; {suggest(kind, kinds)}")
    return kinds[kind]()


def _models() -> dict[str, str]:
    from .benchmarks.models import HELD_OUT, SOURCES

    return dict.fromkeys(HELD_OUT, "held out: scored by default") | dict.fromkeys(
        SOURCES, "source: attacked by default"
    )


def _defenses() -> dict[str, str]:
    from .defenses.chain import FILTERS, OTHERS

    return OTHERS | {name: f"{name}:{chosen.default:g} sets the {chosen.parameter}" for name, chosen in FILTERS.items()}


def _recipes() -> dict[str, str]:
    from .training import bundled_recipes

    return {
        name: path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        for name, path in bundled_recipes().items()
    }


def _generators() -> dict[str, str]:
    from .submission.generator import shipped_generators

    recipes = _recipes()
    return {name: recipes[name] for name in shipped_generators()}
