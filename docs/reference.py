"""Write the reference pages from the code: python docs/reference.py"""

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import feint
from feint.benchmarks.papers.results import markdown
from feint.cli import COMMANDS, load_command
from feint.cli.command import argument_texts
from feint.training.apr.recipe import SurrogateRecipe
from feint.training.engine.schedule import Schedule
from feint.training.engine.settings import Settings
from feint.training.recipes.reading import Recipe
from feint.training.targeted.recipe import TargetedRecipe

NOTICE = "<!-- Drawn from the code by docs/reference.py: edit the code. -->"
RECIPES = {"Generators and purifiers": Recipe, "Targeted generators": TargetedRecipe, "APR surrogates": SurrogateRecipe}


def table(header: list[str], rows: Any) -> str:
    """Inside code, only a bar needs escaping."""
    return re.sub(r"`[^`\n]*`", lambda code: re.sub(r"\\([<\[])", r"\1", code[0]), markdown([header, *rows]))


def named(kind: str) -> str:
    return table(["name", "is"], ([f"`{name}`", text] for name, text in feint.available(kind).items()))


def commands() -> Iterator[str]:
    yield "# Commands\n\n`feint COMMAND --help` prints the same. Bad input gets one line and a non-zero exit status."
    for name in COMMANDS:
        parser = load_command(name).parser(name)
        options = [action for action in parser._actions if action.dest != "help"]
        usage = [" ".join([" / ".join(each.option_strings), each.metavar or ""]).strip() for each in options]
        rows = ([f"`{text}`", each.help.replace("%%", "%")] for text, each in zip(usage, options, strict=True))
        yield f"## feint {name}\n\n{parser.description}\n\n{table(['argument', 'meaning'], rows)}"
    for kind in ("methods", "generators", "defenses", "experiments"):
        yield f"## feint list {kind}\n\n{named(kind)}"


def functions() -> Iterator[str]:
    yield "# Functions\n\n[The Python API](python.md) has examples. Arguments after `*` are given by keyword."
    for name in sorted(feint.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(feint, name)
        text, texts = inspect.getdoc(thing), argument_texts(thing)
        yield f"## feint.{name}\n\n{text.partition('Args:')[0].strip()}"
        if texts:
            bare = [each.replace(annotation=each.empty) for each in inspect.signature(thing).parameters.values()]
            call = re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare)))
            yield f"`{name}{call}`\n\n{table(['argument', 'meaning'], ([f'`{k}`', v] for k, v in texts.items()))}"
        if result := text.partition("Returns:")[2]:
            yield f"**Returns:** {' '.join(result.split())}"


def meaning(settings: type[Settings], key: str) -> str:
    """The comment after a key's line, or else above it."""
    owner = next(each for each in settings.__mro__ if key in inspect.get_annotations(each))
    above, after = re.search(
        rf"^(?:    # (.*)\n)?    {key}: .*?(?:  # (.*))?$", inspect.getsource(owner), re.M
    ).groups()
    return after or above or ""


def keys(settings: type[Settings], skip: Any = (), prefix: str = "", given: Any = None) -> Iterator[list[str]]:
    for key, field in settings.model_fields.items():
        if key in skip:
            continue
        default = getattr(given, key, field.default)
        kinds = (field.annotation, *get_args(field.annotation))
        inner = next((each for each in kinds if type(each) is type(Settings) and issubclass(each, Settings)), None)
        shown = (
            "required" if field.is_required() else "off" if default is None else "" if inner else json.dumps(default)
        )
        if (text := meaning(settings, key)) or not inner:
            yield [f"`{prefix}{key}`", shown, text]
        if inner:
            step = ".N." if str(field.annotation).startswith("list") else "."
            yield from keys(inner, (), prefix + key + step, default if isinstance(default, inner) else None)


def recipes() -> Iterator[str]:
    yield (
        "# Recipe keys\n\n[Training](training.md#recipes) says how to write a recipe. `N` stands for a place in a "
        "list, from 0. A table that is off is switched on by naming it, as in `blur = {}`."
    )
    header = ["key", "default", "meaning"]
    base = ["`base`", "off", "a bundled recipe to start from; tables merge, and lists are replaced"]
    yield f"## Every recipe\n\n{table(header, [base, *keys(Schedule)])}"
    for title, recipe in RECIPES.items():
        yield f"## {title}\n\n{table(header, keys(recipe, Schedule.model_fields))}"
    yield f"## Bundled recipes\n\n{named('recipes')}"


def pages() -> dict[str, str]:
    return {f"{page.__name__}.md": "\n\n".join([NOTICE, *page()]) + "\n" for page in (commands, functions, recipes)}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
