import shutil
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from packed import run_packed
from pictures import contents, linf, load, random_pixels
from tiny_models import small_cnn

import feint
from feint.attacks import clock
from feint.data.png import read_stamp
from feint.models.registry import load_classifiers
from feint.submission.generator import find_generator

MODEL = feint.UserModel(small_cnn(), "cnn", 32, std=[0.05] * 3, mean=[0.5] * 3)


@pytest.fixture
def seconds(monkeypatch):
    """A clock that moves only when the test moves it."""
    now = SimpleNamespace(value=1.0)
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: now.value))
    return now


@pytest.mark.parametrize("pass_seconds", [0.05, 0.9, 7])
def test_the_clock_is_shared_out_and_never_overrun(seconds, pass_seconds):
    timer, counts = clock.Clock(100), []
    timer.images = 40
    for _ in range(10):
        counts.append(0)
        for done in timer.passes(4):
            assert 0 <= done < 1
            seconds.value += pass_seconds
            counts[-1] += 1
    assert 80 < seconds.value - 1 < 98 and (pass_seconds > 1 or max(counts) - min(counts) <= 2)


def test_it_repeats_keeps_size_and_budget_and_does_not_depend_on_the_batch():
    images, options = [random_pixels(31, 45), random_pixels(400, 300, 1)], {"refine": 6, "models": MODEL, "eps": 5}
    first, second = feint.attack(images, **options)
    assert linf(first, images[0]) == linf(second, images[1]) == 5
    assert (feint.attack(images[1], **options) == second).mean() > 0.999
    assert (feint.attack(images[1], seed=1, **options) != second).any()


def test_it_reaches_a_class_of_the_users_model(colour_model):
    result = feint.attack(
        np.full((32, 32, 3), (120, 128, 136), np.uint8), refine=20, models=colour_model, targets="red"
    )
    assert result[16, 16].tolist() == [136, 112, 120]


def test_it_hits_targets_that_the_generator_misses(resnet18, photos):
    images, targets = [load(path) for path in sorted(photos.iterdir())], [10, 300, 600, 900]
    (model,) = load_classifiers([resnet18], "cpu", "float32")
    results = [feint.attack(images, targets=targets, **options) for options in ({}, {"refine": 40, "models": resnet18})]
    one_pass, refined = ((model.logits(each).argmax(1) == targets).sum() for each in results)
    assert one_pass < 3 <= refined


def test_one_pass_is_written_first_and_stays_if_the_run_is_cut_short(photos, tmp_path):
    def cut(done, total, note):
        calls.append(done)
        if len(calls) == 4:
            raise KeyboardInterrupt

    calls = []
    feint.attack(photos, tmp_path / "plain")
    with pytest.raises(KeyboardInterrupt):
        feint.attack(photos, tmp_path / "cut", time_limit=600, models=MODEL, progress=cut)
    assert feint.attack(photos, tmp_path / "short", time_limit=2).written == 4
    assert contents(tmp_path / "cut") == contents(tmp_path / "short") == contents(tmp_path / "plain")


STALLED = """
import sys, time
from feint import cli
from feint.api import attacks
from feint.submission import refinement, run_attack
refinement.LOADING_SECONDS = 0
attacks._loaded = run_attack._refinement = lambda *_: time.sleep(3600)
run_attack.main(*sys.argv[1:]) if sys.argv[1] != "attack" else cli.main()
"""


@pytest.mark.parametrize(("packed", "damaged", "status"), [(False, False, 0), (False, True, 1), (True, True, 0)])
def test_a_stalled_run_ends_at_its_limit_with_the_one_pass_results(photos, tmp_path, packed, damaged, status):
    images, out = shutil.copytree(photos, tmp_path / "in"), tmp_path / "out"
    if damaged:
        (images / "broken.png").touch()
    shutil.copy(find_generator("default"), tmp_path / "generator.onnx")
    (tmp_path / "refinement.json").write_text('{"time_limit": 80, "models": []}')
    words = [tmp_path, images, out, "16"] if packed else ["attack", images, out, "--time-limit", "4"]
    done = subprocess.run([sys.executable, "-c", STALLED, *words], capture_output=True, text=True, timeout=60)
    assert done.returncode == status and "time ran out" in done.stderr
    assert linf(load(out / "coffee.png"), feint.attack(load(photos / "coffee.png"))) == 0


def test_a_timed_run_replaces_the_one_pass_results(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(clock.Clock, "passes", lambda self, images: iter([0, 0.2, 0.4, 0.6, 0.8]))
    feint.attack(photos, tmp_path, time_limit=600, models=MODEL)
    assert {key: read_stamp(tmp_path / "coffee.png")[key] for key in ("attack", "time_limit")} == {
        "attack": "refine",
        "time_limit": 600,
    }
    assert feint.attack(photos, tmp_path, time_limit=600, models=MODEL, resume=True).kept == 4


def test_a_packed_entry_refines_with_its_own_weights_or_keeps_one_pass(resnet18, photos, tmp_path, bubblewrap):
    assert feint.pack(tmp_path / "a.zip", time_limit=500, models=resnet18) == ("feint:torch", "feint:torch")
    assert f"weights/{resnet18}.safetensors" in zipfile.ZipFile(tmp_path / "a.zip").namelist()
    result = feint.validate(tmp_path / "a.zip", images=photos, **bubblewrap)  # with no network and no hub cache
    assert result and "normalised by its own" in result.log and "one-pass" not in result.log
    without_torch = run_packed(tmp_path / "a.zip", photos, tmp_path / "out", "16")
    assert without_torch.returncode == 0 and "keeping the one-pass results" in without_torch.stderr
    assert linf(load(tmp_path / "out" / "coffee.png"), feint.attack(load(photos / "coffee.png"))) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"refine": 5, "time_limit": 5}, "choose one"),
        ({"refine": 0}, "at least 1"),
        ({"time_limit": float("nan")}, "above 0"),
        ({"time_limit": 60, "method": "pgd"}, "is for refinement"),
        ({"refine": 5, "method": "noise"}, "takes no --refine"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(feint.FeintError, match=cause):
        feint.attack(random_pixels(), **options)


def test_the_drafts_stay_once_the_time_is_out(photos, tmp_path, seconds, monkeypatch):
    def passes(self, images):
        seconds.value += 600
        yield from [0, 0.2, 0.4, 0.6, 0.8]

    monkeypatch.setattr(clock.Clock, "passes", passes)
    images = [random_pixels(seed=seed) for seed in range(9)]
    timed = feint.attack(images, time_limit=600, models=MODEL)
    assert [(a == b).all() for a, b in zip(timed, feint.attack(images), strict=True)] == [False] * 4 + [True] * 5


def test_a_mistake_replaces_no_earlier_output(photos, tmp_path):
    feint.attack(photos, tmp_path, eps=3)
    before = contents(tmp_path)
    with pytest.raises(feint.FeintError, match="does not exist"):
        feint.attack(photos, tmp_path, time_limit=60, models="missing.py:net")
    assert contents(tmp_path) == before
    with pytest.raises(feint.FeintError, match="no time to load"):
        feint.attack(random_pixels(), time_limit=5, models=MODEL, targets=1)
