"""Declaring a command. It is built on argparse, because richer parsers take longer to load than an attack takes."""

import argparse
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from .console import say

Argument = tuple[str, dict[str, Any]]
USAGE_ERROR = 2  # the exit status


def argument(name: str, metavar: str, **settings: Any) -> Argument:
    return name, {"metavar": metavar, **settings}


def flag(name: str, on: bool = False) -> Argument:
    return name, {"action": argparse.BooleanOptionalAction if on else "store_true"}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"error: {message}; see {self.prog} --help")
        self.exit(USAGE_ERROR)


def argument_texts(function: Callable[..., Any]) -> dict[str, str]:
    """From the docstring's `Args`."""
    entries = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(function) or "", re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


@dataclass(frozen=True)
class Command:
    run: Callable[..., None]
    api: Sequence[Callable[..., Any]]  # the functions that take the options, and hold their help and defaults
    arguments: Sequence[Argument]

    @property
    def summary(self) -> str:
        return (self.api[0].__doc__ or "").partition("\n")[0]

    def parser(self, name: str) -> Parser:
        parser = Parser(f"feint {name}", description=self.summary, allow_abbrev=False)
        helps = {key: text for function in reversed(self.api) for key, text in argument_texts(function).items()}
        defaults = {k: p.default for function in self.api for k, p in inspect.signature(function).parameters.items()}
        for title, settings in self.arguments:
            action = parser.add_argument(title, default=argparse.SUPPRESS, **settings)
            shown = type(default := defaults[action.dest]) in (str, int, float) and default != ""
            text = helps.get(action.dest, "").partition(" In Python")[0].replace("%", "%%")
            action.help = text + f" Default: {default}." * shown
        return parser

    def __call__(self, name: str, words: Sequence[str]) -> None:
        self.run(**vars(self.parser(name).parse_intermixed_args(words)))


def command(api: Sequence[Callable[..., Any]], *arguments: Argument) -> Callable[[Callable[..., None]], Command]:
    """The decorated function gets only the options that were typed."""
    return lambda run: Command(run, api, arguments)
