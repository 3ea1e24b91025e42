"""feint leaves its host's process alone, and needs nothing that only Linux has."""

import platform
import subprocess
import sys

import pytest
import torch
from paths import ROOT

import feint
from feint.core import torch_runtime

# glibc maps a large block on its own, 16 bytes into a page, unless it has been tuned to keep such blocks in the heap.
IS_TUNED = """
import ctypes, sys
{}
malloc = ctypes.CDLL(None).malloc
malloc.restype = ctypes.c_size_t
print(any(malloc(12 << 20) % 4096 != 16 for _ in range(2)))
"""
WITHOUT_UNIX = """
import os, signal, sys
for name in ("killpg", "getuid", "getgid", "sched_getaffinity", "setsid", "mkfifo"):
    delattr(os, name)
del signal.SIGKILL
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp"]))
from feint.cli import main
main()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the tuning is for glibc")
@pytest.mark.parametrize(
    ("code", "tuned"),
    [
        ("import feint.submission.run_attack, feint.cli", False),
        ("from feint.cli import main; sys.argv[1:] = ['list', 'generators']; main()", True),
        ("from feint.submission.run_attack import never_forfeit; never_forfeit(str)", True),
    ],
    ids=["import", "command line", "packed entry"],
)
def test_only_feints_own_processes_tune_the_allocator(code, tuned):
    assert subprocess.check_output([sys.executable, "-c", IS_TUNED.format(code)], text=True).split()[-1] == str(tuned)


@pytest.mark.parametrize(("quota", "changes"), [(None, []), (64, []), (3, [3])])
def test_torchs_threads_change_only_for_a_quota(monkeypatch, quota, changes):
    made = []
    monkeypatch.setattr(torch_runtime, "cpu_quota", lambda: quota)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", made.append)
    torch_runtime.choose_device("cpu")
    assert made == changes


def test_a_generator_takes_one_thread_for_each_image():
    assert feint.load_attack().network.session.get_session_options().intra_op_num_threads == 1


def test_training_leaves_the_hosts_random_numbers(colours, colour_model, tmp_path):
    def states():
        return [state.tolist() for state in (torch.get_rng_state(), *torch.cuda.get_rng_state_all())]

    before = states()
    feint.train("f-atn", colours, tmp_path / "run", settings=["steps=1", "batch_size=2"], models=colour_model)
    assert states() == before


def test_every_gpus_generator_is_put_back(monkeypatch):
    states = {0: "first", 1: "second"}
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(states))
    monkeypatch.setattr(torch.cuda, "get_rng_state", states.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, device: states.update({device: state}))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: states.update(dict.fromkeys(states, seed)))
    with torch_runtime.training_scope():
        torch.manual_seed(7)
        assert states == {0: 7, 1: 7}
    assert states == {0: "first", 1: "second"}


def test_attack_and_pack_need_no_unix_calls(colours, tmp_path):
    for words in (["attack", colours, tmp_path / "out"], ["pack", tmp_path / "a.zip"]):
        result = subprocess.run([sys.executable, "-c", WITHOUT_UNIX, *words], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a checkout")
def test_a_checkout_on_windows_keeps_lf():
    for name in ("tests/run", "docker/install.sh", "submission/run_attack.py"):
        command = ["git", "-c", "core.autocrlf=true", "cat-file", "--filters", f"HEAD:{name}"]
        assert b"\r" not in subprocess.check_output(command, cwd=ROOT)
