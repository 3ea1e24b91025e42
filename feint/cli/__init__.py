"""The command line: options in, one call of the Python API, a short message out."""

import sys
from collections.abc import Callable

import typer

from ..submission.errors import FeintError, cause
from . import images, networks, submissions
from .console import say, show_messages

COMMANDS: dict[str, Callable[..., None]] = {
    "attack": images.attack,
    "score": images.score,
    "defend": images.defend,
    "train": networks.train,
    "export": networks.export,
    "pack": submissions.pack,
    "validate": submissions.validate,
    "arena": submissions.arena,
    "reproduce": networks.reproduce,
    "list": networks.list_names,
    "samples": images.samples,
}

app = typer.Typer(
    help="One-pass adversarial attacks, for robustness competitions and for testing your own classifiers.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name, command in COMMANDS.items():
    app.command(name)(command)


def main() -> None:
    show_messages()
    try:
        app(prog_name="feint")
    except FeintError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"error: {error.filename}: {cause(error)}" if error.filename else f"error: {cause(error)}")
        sys.exit(1)
