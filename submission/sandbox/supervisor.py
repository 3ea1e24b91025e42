"""The shell script that starts a submission inside any sandbox, and the host's side of it.

A confined run writes only to memory, which ends with its sandbox, so the script sends the output back on stdout. It
ends each message with the job's name on a line:

1. nothing, once the code is copied and the clock starts;
2. the entry point's exit status, if it ends in time;
3. nothing, once the host has closed stdin;
4. for each of the contract's files: `f` and its content, `o` for anything else of that name, or nothing;
5. the names in the output folder.

The code could forge these, but it would gain no more than the time allowed for sending them.
"""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import TIMEOUT_MAX, Thread
from typing import IO

from feint.submission.outputs import IMAGE_BYTES

from .job import Job, Places
from .processes import Tail, child_process

START_SECONDS = 300.0
SENDING_SECONDS = 10.0  # as long as the organisers' `docker stop` waits
PROGRAMS = ("cp", "head", "ls")  # which the script needs

# The traps keep an entry point's `kill 0` from ending the script.
SCRIPT = """
cp -R {original}/. {code} && cd {code} || exit
echo {end}
trap '' HUP TERM
{{ trap : HUP TERM; {entry} >&2; echo "$?"{end}; }} &
read -r _
kill -9 $! 2>/dev/null; wait $! 2>/dev/null
echo {end}
for name in {names}; do
  file={output}/$name
  if [ -f "$file" ] && [ ! -h "$file" ]; then printf f; head -c {limit} "$file"
  elif [ -e "$file" ] || [ -h "$file" ]; then printf o
  fi
  echo {end}
done
ls {output} | head -n 1000
echo {end}
"""


def supervised_command(job: Job, places: Places) -> list[str]:
    folders = {key: shlex.quote(folder) for key, folder in vars(places).items()}
    entry, names = shlex.join(job.entry_command(places)), shlex.join(job.outputs)
    return ["sh", "-c", SCRIPT.format(**folders, entry=entry, names=names, end=job.name, limit=IMAGE_BYTES + 1)]


@dataclass
class Outcome:
    started: bool = False  # if not, the sandbox failed and none of the submission's code ran
    seconds: float = 0.0
    timed_out: bool = False
    status: int | None = None
    complete: bool = False  # whether all the output was sent
    listing: list[str] = field(default_factory=list)
    log: str = ""


def supervise(command: Sequence[str], job: Job, time_limit: float, output: Path) -> Outcome:
    """Run a command that ends in the script, and write the files that it sends into `output`."""
    outcome = Outcome()
    with child_process(command) as process, suppress(Empty, EOFError):
        assert process.stdin and process.stdout
        log = Tail(process.stderr)
        _converse(_Messages(process.stdout, job), process.stdin, time_limit, output, outcome)
    outcome.log = log.text()
    return outcome


class _Messages:
    """The script's messages. A thread reads them, so that every wait can have a deadline."""

    def __init__(self, pipe: IO[bytes], job: Job) -> None:
        self.names = job.outputs
        self.queue: SimpleQueue[bytes | None] = SimpleQueue()
        Thread(target=self._read, args=(pipe, f"{job.name}\n".encode()), daemon=True).start()

    def take(self, deadline: float) -> bytes:
        """Raises `Empty` at the deadline, and `EOFError` if the sandbox has ended."""
        message = self.queue.get(timeout=min(max(0, deadline - time.monotonic()), TIMEOUT_MAX))
        if message is None:
            raise EOFError
        return message

    def _read(self, pipe: IO[bytes], end: bytes) -> None:
        with pipe:
            for message in islice(_split(pipe, end), len(self.names) + 5):  # one more than the script sends
                self.queue.put(message)
        self.queue.put(None)


def _split(pipe: IO[bytes], end: bytes) -> Iterator[bytes]:
    message = bytearray()
    while len(message) < 2 * IMAGE_BYTES and (line := pipe.readline(1 << 16)):
        message += line
        if message.endswith(end):
            yield bytes(message[: -len(end)])
            message.clear()


def _converse(messages: _Messages, stdin: IO[bytes], time_limit: float, output: Path, outcome: Outcome) -> None:
    messages.take(time.monotonic() + START_SECONDS)
    outcome.started, start = True, time.monotonic()
    try:
        status = messages.take(start + time_limit)
        outcome.status = int(status) if status.isdigit() and len(status) <= 3 else None
    except Empty:
        outcome.timed_out = True
    finally:
        outcome.seconds = time.monotonic() - start
    stdin.close()
    deadline = time.monotonic() + SENDING_SECONDS
    if messages.take(deadline):  # a status that came just too late
        messages.take(deadline)
    for name in messages.names:
        message = messages.take(deadline)
        if message.startswith(b"f"):
            (output / name).write_bytes(message[1:])
        elif message:
            (output / name).mkdir()  # stands for a link, a pipe or a folder
    outcome.listing = messages.take(deadline).decode(errors="replace").splitlines()
    outcome.complete = True
    messages.take(deadline)  # waits for the sandbox to end, so that the log is whole
