"""Options that several commands share."""

from typing import Any

from feint.api.arguments import as_list

from .command import argument, flag

LIST: dict[str, Any] = {"type": as_list, "action": "extend"}  # `--models A --models B` means `--models A,B`

CHAIN = argument("--defenses", "A+B", **LIST)
DEFENSES = argument("--defenses", "A,B", **LIST)
DEVICE = argument("--device", "auto|cpu|cuda")
EPS = argument("--eps", "LEVELS")
GENERATOR = argument("--generator", "NAME|FILE")
LABELS = argument("--labels", "CSV|DIR")
LABEL_BASE = argument("--label-base", "0|1", type=int)
MODELS = argument("--models", "A,B", **LIST)
OVERWRITE = flag("--overwrite")
SEED = argument("--seed", "N", type=int)
SETTINGS = argument("--set", "KEY=VALUE", action="append", dest="settings")
TARGETS = argument("--targets", "CSV")
TIME_LIMIT = argument("--time-limit", "SECONDS", type=float)

RUNTIME = (argument("--precision", "auto|float32|bfloat16"), SEED, DEVICE, OVERWRITE)
SANDBOX = (EPS, TIME_LIMIT, argument("--sandbox", "auto|docker|podman|bubblewrap|none"), flag("--gpu"))
