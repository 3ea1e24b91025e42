"""The command line: options in, one call of the Python API, a short message out."""

import gc
import signal
import sys
from argparse import REMAINDER, SUPPRESS, RawDescriptionHelpFormatter

import feint
from feint.submission.allocator import keep_buffers_in_heap
from feint.submission.errors import FeintError, cause, suggest

from . import images, networks, submissions
from .command import Parser
from .console import say, show_messages

COMMANDS = {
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


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    listing = "".join(f"\n  {name:<10} {command.run.__doc__}" for name, command in COMMANDS.items())
    about = f"{feint.__doc__}\n\ncommands:{listing}"
    parser = Parser("feint", "feint COMMAND [--help] ...", about, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs=REMAINDER, help=SUPPRESS)
    name, *words = parser.parse_args(sys.argv[1:2] or ["--help"]).words + sys.argv[2:]
    if name not in COMMANDS:
        parser.error(f"no command '{name}'; {suggest(name, COMMANDS).removesuffix('?')}")
    show_messages()
    keep_buffers_in_heap()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that partial files are cleared
    try:
        COMMANDS[name](name, words)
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
