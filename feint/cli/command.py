"""Declaring a command. It is built on argparse, because richer parsers take longer to load than an attack takes."""

import argparse
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from .console import say

Argument = tuple[str, dict[str, Any]]
USAGE_ERROR = 2  # the exit status


def argument(name: str, metavar: str, help: str, **settings: Any) -> Argument:
    return name, {"metavar": metavar, "help": help, **settings}


def flag(name: str, help: str, on: bool = False) -> Argument:
    return name, {"action": argparse.BooleanOptionalAction if on else "store_true", "help": help}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"error: {message}; see {self.prog} --help")
        self.exit(USAGE_ERROR)


@dataclass(frozen=True)
class Command:
    run: Callable[..., None]
    api: Callable[..., Any]  # the function that takes the options, and holds their defaults
    arguments: Sequence[Argument]

    def __call__(self, name: str, words: Sequence[str]) -> None:
        parser = Parser(f"feint {name}", description=self.run.__doc__, allow_abbrev=False)
        defaults = {key: each.default for key, each in inspect.signature(self.api).parameters.items()}
        for title, settings in self.arguments:
            action = parser.add_argument(title, default=argparse.SUPPRESS, **settings)
            if type(default := defaults.get(action.dest)) in (str, int, float) and default != "":
                action.help = f"{action.help} Default: {default}."
        self.run(**vars(parser.parse_intermixed_args(words)))


def command(api: Callable[..., Any], *arguments: Argument) -> Callable[[Callable[..., None]], Command]:
    """The decorated function gets only the options that were typed."""
    return lambda run: Command(run, api, arguments)
