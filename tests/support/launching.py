"""Tiny training runs, from the command line and under torchrun."""

import subprocess
import sys

from paths import SUPPORT

MODEL = f"{SUPPORT / 'tiny_models.py'}:small_cnn"
GENERATOR = ["network.widths=[4, 8]", "network.blocks=[0, 1]", "optimizer.warmup=0"]
SURROGATE = ["surrogate.side=16", "surrogate.width=8", "surrogate.group=6"]


def arguments(recipe, images, run, settings, models=None):
    changes = [part for setting in settings for part in ("--set", setting)]
    return ["train", recipe, "--images", images, "--out", run, *changes, *(["--models", models] if models else [])]


def torchrun(*rest):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launcher, "--nproc-per-node=2", "-m", "feint", *rest, "--device", "cpu"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)
