"""Options that several commands share."""

from typing import Any

from feint.arguments import as_list

from .command import argument, flag

LIST: dict[str, Any] = {"type": as_list, "action": "extend"}  # `--models A --models B` means `--models A,B`
OWN_MODELS = "FILE.toml, FILE.onnx, FILE.py:NAME, ARCH.TAG.pth"

CHAIN = argument("--defenses", "A+B", "The defences, applied in turn.", **LIST)
DEVICE = argument("--device", "auto|cpu|cuda", "Where to run.")
EPS = argument("--eps", "LEVELS", "The L∞ budget, in whole levels from 0 to 255.")
GENERATOR = argument("--generator", "NAME|FILE", "A shipped or exported generator.")
LABEL_BASE = argument("--label-base", "0|1", "What class numbers count from, if the data cannot tell.", type=int)
MODELS = argument("--models", "A,B", f"timm or transformers names, or your own: {OWN_MODELS}.", **LIST)
OVERWRITE = flag("--overwrite", "Replace files that feint did not make.")
PRECISION = argument("--precision", "auto|float32|bfloat16", "For timm and transformers models.")
SEED = argument("--seed", "N", "For everything random.", type=int)
SETTINGS = argument("--set", "KEY=VALUE", "Change the recipe.", action="append", dest="settings")
TARGETS = argument("--targets", "CSV", "Each image's target class.")
