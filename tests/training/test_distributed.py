import json
import signal
import subprocess
import sys
import time

import pytest
import torch
from launching import GENERATOR, MODEL, SURROGATE, arguments, torchrun
from paths import SUPPORT
from pictures import random_pixels, save

import feint
from feint.training.engine.checkpoint import NAME, Checkpoint
from feint.training.engine.distributed import ProcessGroup

EAGER_TO_SAVE = "from feint.training.engine import loop; loop.SECONDS_A_CHECKPOINT = 0; import feint.__main__"


@pytest.fixture
def one_thread():
    """As torchrun gives each process, so that sums run in the same order."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(
    ("recipe", "settings", "models", "folder"),
    [
        ("f-atn", GENERATOR, MODEL, ""),
        ("apr-prototypical", SURROGATE, None, "group-0002"),
        ("targeted", ["targets=[1, 2]"], MODEL, ""),
    ],
    ids=["generator", "surrogates", "targeted"],
)
def test_two_processes_learn_what_one_does(colours, tmp_path, one_thread, recipe, settings, models, folder):
    settings = [*settings, "steps=3", "batch_size=4"]
    result = torchrun(*arguments(recipe, colours, tmp_path / "two", settings, models))
    assert result.returncode == 0 and result.stderr.count("Done") == 1, result.stderr
    feint.train(recipe, colours, tmp_path / "one", settings=[*settings, "micro_batches=2"], models=models, device="cpu")
    one, two = (Checkpoint.load(tmp_path / name / folder) for name in ("one", "two"))
    assert "2 processes" in two.provenance["hardware"][0]
    torch.testing.assert_close(*(run.parts["network"] for run in (one, two)), atol=1e-4, rtol=1e-3)
    logs = [(tmp_path / name / folder / "metrics.jsonl").read_text().splitlines() for name in ("one", "two")]
    assert json.loads(logs[0][-1])["losses"] == pytest.approx(json.loads(logs[1][-1])["losses"], rel=1e-3)


def test_no_process_leaves_before_the_last_checkpoint(colours, tmp_path, monkeypatch):
    saved = []
    monkeypatch.setattr(ProcessGroup, "wait", lambda _: saved.append(Checkpoint.load(tmp_path / "run").step))
    feint.train("f-atn", colours, tmp_path / "run", settings=[*GENERATOR, "steps=2", "batch_size=2"], models=MODEL)
    assert saved == [2]


def test_a_batch_that_cannot_be_shared_is_refused(colours, tmp_path):
    with pytest.raises(feint.FeintError, match="batch_size must be a multiple of 3"):
        feint.train("f-atn", colours, tmp_path / "run", settings=["batch_size=4", "micro_batches=3"], models=MODEL)
    assert not (tmp_path / "run").exists()


def test_a_killed_run_resumes_to_the_same_weights(colours, tmp_path):
    settings = [*GENERATOR, "steps=30", "batch_size=2"]
    command = [sys.executable, "-c", EAGER_TO_SAVE, *arguments("f-atn", colours, tmp_path / "cut", settings, MODEL)]
    with subprocess.Popen([*command, "--device", "cpu"], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (
            (tmp_path / "cut" / NAME).exists() and Checkpoint.load(tmp_path / "cut").step
        ):
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    assert 0 < Checkpoint.load(tmp_path / "cut").step < 30
    for name in ("cut", "whole"):
        feint.train("f-atn", colours, tmp_path / name, settings=settings, models=MODEL, resume=True, device="cpu")
    assert (tmp_path / "cut" / NAME).read_bytes() == (tmp_path / "whole" / NAME).read_bytes()
    assert not list((tmp_path / "cut").glob(".*.part"))


def test_two_processes_score_what_one_does(colours, tmp_path):
    for index in range(140):  # more than one batch
        save(colours / "red" / f"more{index}.png", random_pixels(8, 8, index))
    feint.attack(colours, tmp_path / "out", method="noise", eps=99, seed=1)
    model = f"{SUPPORT / 'tiny_models.py'}:ByColour"
    options = ["--models", model, "--eps", "99", "--defenses", "none,noise", "--json", tmp_path / "two.json"]
    result = torchrun("score", colours, tmp_path / "out", *options)
    assert result.returncode == 0 and result.stdout.count("152 images") == 1, result.stderr
    one = feint.score(colours, tmp_path / "out", models=model, eps=99, defenses="none,noise")
    two = json.loads((tmp_path / "two.json").read_text())
    assert one["results"][0]["fooling_rate"] > 0
    assert all(one[key] == two[key] for key in ("images", "results", "control", "means", "attacks"))
