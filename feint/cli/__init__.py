"""The command line: options in, one call of the Python API, a short message out."""

import gc
import signal
import sys
from argparse import SUPPRESS, RawDescriptionHelpFormatter
from importlib import import_module
from typing import NoReturn

import feint
from feint.core.allocator import keep_buffers_in_heap
from feint.core.errors import FeintError, cause, suggest

from .command import Command, Parser
from .console import say, show_messages

COMMANDS = (
    "attack",
    "score",
    "evaluate",
    "defend",
    "train",
    "export",
    "pack",
    "validate",
    "arena",
    "reproduce",
    "list",
    "samples",
)


def load_command(name: str) -> Command:
    command: Command = import_module(f"{__package__}.commands.{name}").run
    return command


def _answer_without_command() -> NoReturn:
    """The listing of all commands, the version, or an error."""
    listing = "".join(f"\n  {name:<10} {load_command(name).summary}" for name in COMMANDS)
    about = f"{feint.__doc__}\n\ncommands:{listing}"
    parser = Parser("feint", "feint COMMAND [--help] ...", about, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--version", action="version", version=f"feint {feint.__version__}")
    parser.add_argument("name", help=SUPPRESS)
    name = parser.parse_args(sys.argv[1:2] or ["--help"]).name
    parser.error(f"no command '{name}'; {suggest(name, COMMANDS).removesuffix('?')}")


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    name, *words = sys.argv[1:] or ["--help"]
    if name not in COMMANDS:
        _answer_without_command()
    show_messages()
    keep_buffers_in_heap()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that partial files are cleared
    try:
        load_command(name)(name, words)
    except KeyboardInterrupt:
        say("Stopped")
        sys.exit(128 + signal.SIGINT)
    except FeintError as error:
        say(f"error: {error}")
        sys.exit(1)
    except MemoryError:
        say("error: out of memory")
        sys.exit(1)
    except OSError as error:
        say(f"error: {error.filename}: {cause(error)}" if error.filename else f"error: {cause(error)}")
        sys.exit(1)
    gc.freeze()  # Python would search every module for cycles as it exits
