"""Timing whole processes. Linux only."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

Command = Sequence[str | Path]
Timing = dict[str, float]

OUT = "{out}"  # in a command, a path that does not exist yet
FEINT = (sys.executable, "-m", "feint")
SEARCH = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])


def time_once(command: Command) -> Timing:
    """A child's peak memory starts at its parent's, so the caller must stay small."""
    with TemporaryDirectory() as folder:
        words = [str(word).replace(OUT, f"{folder}/out") for word in command]
        started = time.perf_counter()
        process = subprocess.Popen(words, env=os.environ | {"PATH": SEARCH}, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit(f"{' '.join(words)} failed")
        written = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    return {"seconds": seconds, "peak_mb": usage.ru_maxrss * 1024 / 1e6, "written_mb": written / 1e6}


def take_turns(commands: Mapping[str, Command], repeats: int) -> dict[str, Timing]:
    """Each command's median run. They take turns, so that all meet the same load."""
    turns = [{name: time_once(command) for name, command in commands.items()} for _ in range(repeats)]
    return {
        name: sorted((turn[name] for turn in turns), key=lambda run: run["seconds"])[repeats // 2] for name in commands
    }
