"""Time the other commands and their Python functions, each as a whole process, on 1 image and on 100. Linux only.

python -m feint.benchmarks.command_speed IMAGES > command-speed.json
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .processes import FEINT, OUT, Timing, time_once
from .speed import repeated
from .timing import facts

MODEL = "resnet18.a1_in1k"


def both_ways(name: str, *arguments: str | Path | list[Path], **options: str | Path | bool) -> dict[str, Timing]:
    """Options that are false are the `--no-` ones."""
    words = [word for each in arguments for word in (each if isinstance(each, list) else [each])]
    for key, value in options.items():
        option = "set" if key == "settings" else key
        words += [f"--no-{option}"] if value is False else [f"--{option}"] if value is True else [f"--{option}={value}"]
    call = f"import feint; from pathlib import PosixPath; feint.{name}(*{arguments!r}, **{options!r})"
    return {"command": time_once([*FEINT, name, *words]), "function": time_once([sys.executable, "-c", call])}


def measure(images: Path, work: Path) -> dict[str, dict[str, Timing]]:
    files, run, entries = sorted(images.iterdir()), work / "run", [work / "attack.zip", work / "defense.zip"]
    few = repeated(files, 4, work / "few")
    time_once([*FEINT, "train", "p-atn", "--images", few, "--out", run, "--models", MODEL, "--set=steps=1"])
    times = {
        "export": both_ways("export", run, f"{OUT}.onnx"),
        "export --int8": both_ways("export", run, f"{OUT}.onnx", int8=True),
        "pack": both_ways("pack", entries[0]),
        "pack --track defense": both_ways("pack", entries[1], track="defense", models=MODEL),
    }
    for count in (1, 100):
        clean, attacked, labels = (
            repeated(files, count, work / str(count)),
            work / f"{count}.out",
            work / f"{count}.csv",
        )
        time_once([*FEINT, "attack", clean, attacked])
        time_once([*FEINT, "defend", clean, labels, "--models", MODEL])
        found = {
            "score": both_ways("score", clean, attacked, models=MODEL, cache=False),
            "defend": both_ways("defend", clean, f"{OUT}.csv", models=MODEL),
            "train, 1 step": both_ways("train", "p-atn", images=clean, out=OUT, models=MODEL, settings="steps=1"),
            "validate": both_ways("validate", entries[0], images=clean),
            "arena": both_ways("arena", entries, images=clean, labels=labels, out=OUT),
        }
        times |= {f"{name}, n = {count}": timing for name, timing in found.items()}
    return dict(sorted(times.items()))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        print(json.dumps(facts() | {"commands": measure(Path(sys.argv[1]), Path(folder))}, indent=1))
