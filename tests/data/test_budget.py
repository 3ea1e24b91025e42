import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import linf, load, random_pixels, save
from tiny_models import small_cnn

import feint
from feint.attacks.base import Attack
from feint.data.budget import parse_eps, project
from feint.data.images import resize


def test_every_level_at_every_eps():
    clean = np.arange(256, dtype=np.uint8)[None]
    for eps in range(256):
        for push in (-1000.0, -eps - 0.6, eps + 0.6, 1000.0):
            expected = (clean.astype(int) + np.sign(push) * eps).clip(0, 255)
            assert (project(clean, clean + np.float32(push), eps) == expected).all()


def test_rounds_to_the_nearest_level():
    assert project(np.uint8([[100] * 3]), np.array([[100.4, 100.6, 99.4]]), 16).tolist() == [[100, 101, 99]]


@given(st.integers(1, 400), st.integers(1, 400), st.integers(0, 255), st.sampled_from([None, 0, 255]))
def test_any_size_eps_and_content_stays_in_budget(height, width, eps, flat):
    pixels = random_pixels(height, width) if flat is None else np.full((height, width, 3), flat, np.uint8)
    for options in ({"generator": "fast"}, {"targets": height}, {"method": "noise"}):
        assert linf(feint.attack(pixels, eps=eps, **options), pixels) <= eps


@pytest.mark.parametrize("generator", feint.available("generators"))
@pytest.mark.parametrize("side", [299, 640])
def test_each_generator_spends_its_budget_and_no_more(generator, side):
    pixels = random_pixels(side, side)
    for eps in (0, 4, 16, 32):
        targets = 7 if generator == "targeted" else None
        assert linf(feint.attack(pixels, eps=eps, generator=generator, targets=targets), pixels) == eps


@pytest.mark.parametrize("typed", [16, 16.0, "16", "16.0", "16/255", np.int64(16)])
def test_eps_as_typed(typed):
    assert parse_eps(typed) == 16


@pytest.mark.parametrize("typed", [-1, 256, 16.5, "x", "nan", "inf", True, None])
def test_bad_eps(typed):
    with pytest.raises(feint.FeintError, match="whole number of levels"):
        parse_eps(typed)


def test_a_fraction_suggests_its_levels():
    with pytest.raises(feint.FeintError, match=r"did you mean 16\?"):
        parse_eps(0.0627)


@pytest.mark.parametrize("shape", [(32, 32), (96, 64), (224, 224), (20, 900)])
def test_a_small_image_gets_the_whole_budget(photos, shape):
    pixels = resize(load(photos / "coffee.png"), *shape).clip(16, 239)
    assert np.abs(feint.attack(pixels).astype(int) - pixels).mean() > 14


@pytest.mark.parametrize("side", [28, 299, 500])
@pytest.mark.parametrize("method", ["generator", "noise", "pgd"])
def test_a_grey_image_stays_grey_and_gets_the_whole_budget(method, side):
    pixels = random_pixels(side, side)[..., [0, 0, 0]].clip(16, 239)
    options = {"models": feint.UserModel(small_cnn(), size=side), "steps": 1} if method == "pgd" else {}
    result = feint.attack(pixels, method=method, **options)
    assert (result == result[..., :1]).all() and np.abs(result.astype(int) - pixels).mean() > 12.5


def test_the_contract_holds_any_attack_to_the_budget():
    class Greedy(Attack):
        identity = {"attack": "greedy"}

        def propose(self, example, eps):
            return np.full(example.pixels.shape, 1e3)

    pixels = random_pixels()
    assert (feint.attack(pixels, method=Greedy(), eps=3) == np.minimum(pixels.astype(int) + 3, 255)).all()


@pytest.mark.parametrize("shape", [(1, 3_000_000), (3_000_000, 1), (1500, 2000)])
def test_memory_follows_the_pixel_count_whatever_the_shape(tmp_path, shape):
    save(tmp_path / "in" / "a.png", np.full((*shape, 3), (90, 100, 110), np.uint8), compress_level=1)
    capped = ["sh", "-c", 'ulimit -d 1000000 && exec "$@"', "sh", sys.executable, "-m", "feint", "attack", "in", "out"]
    subprocess.run(capped, cwd=tmp_path, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}, check=True)
    assert linf(load(tmp_path / "out" / "a.png"), load(tmp_path / "in" / "a.png")) == 16


def test_an_image_that_runs_out_of_memory_is_named_and_stops_no_other(photos, tmp_path):
    class Hungry(Attack):
        identity, batch_size = {"attack": "hungry"}, 3

        def propose(self, example, eps):
            return np.empty(2**50) if linf(example.pixels, load(photos / "coffee.png")) == 0 else example.pixels

    with pytest.raises(feint.FeintError) as raised:
        feint.attack(photos, tmp_path, method=Hungry())
    assert raised.value.report.written == 3 and "coffee.png: out of memory" in raised.value.report.failed["coffee.png"]
