import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import linf, random_pixels

import feint
from feint.submission.budget import enforce, parse_eps


def test_every_level_at_every_eps():
    clean = np.arange(256, dtype=np.uint8)
    for eps in range(256):
        for push in (-1000.0, -eps - 0.6, eps + 0.6, 1000.0):
            expected = (clean.astype(int) + np.sign(push) * eps).clip(0, 255)
            assert (enforce(clean, clean + np.float32(push), eps) == expected).all()


def test_rounds_to_the_nearest_level():
    assert enforce(np.uint8([100] * 3), np.array([100.4, 100.6, 99.4]), 16).tolist() == [100, 101, 99]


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
