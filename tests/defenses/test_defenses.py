import numpy as np
import pytest
import scipy.ndimage
import torch
import torch.nn.functional as F
from paths import SUPPORT
from pictures import linf, load, random_pixels, save

import feint
from feint.defenses.registry import DEFENSES, Transform, parse_defense


def apply(spec, pixels, name="a.png", seed=0):
    return parse_defense(spec).views(pixels, name, seed)


def test_resize_matches_pytorch():
    pixels = random_pixels(299, 299)
    expected = torch.from_numpy(pixels).permute(2, 0, 1)[None].float()
    for side in (399, 199, 299):
        expected = F.interpolate(expected, side, mode="bilinear")
    assert np.abs(apply("resize", pixels)[0] - expected[0].permute(1, 2, 0).numpy()).max() < 0.52


def test_median_and_blur_match_scipy():
    pixels = random_pixels()
    for window in (2, 3):
        assert linf(apply(f"median:{window}", pixels)[0], scipy.ndimage.median_filter(pixels, (window, window, 1))) == 0
    blurred = scipy.ndimage.gaussian_filter(pixels.astype(float), 5, radius=3, axes=(0, 1))
    assert np.abs(apply("blur", pixels)[0] - blurred).max() < 0.51


def test_bit_depth_noise_jpeg_and_padding():
    pixels, grey = random_pixels(), np.full((100, 100, 3), 128, np.uint8)
    assert np.unique(apply("bit-depth:2", pixels)[0]).tolist() == [0, 85, 170, 255]
    assert apply("noise:5", grey)[0].std() == pytest.approx(5, abs=0.1)
    assert np.unique(apply("sign-noise", grey)[0]).tolist() == [104, 152]
    low, high = (np.abs(apply(f"jpeg:{quality}", pixels)[0] - pixels.astype(int)).mean() for quality in (10, 95))
    assert low > high > 0
    views = apply("random-pad", pixels)
    assert len(views) == 30
    assert {view.shape for view in views} == {(331, 331, 3)} and len({view.tobytes() for view in views}) > 25


@pytest.mark.parametrize(
    "name", [*(name for name, entry in DEFENSES.items() if isinstance(entry, Transform)), "purifier"]
)
def test_any_size_works(name):
    for pixels in (random_pixels(1, 1), random_pixels(3, 500)):
        view = apply(name, pixels)[0]
        assert view.dtype == np.uint8 and view.shape in (pixels.shape, (299, 299, 3), (331, 331, 3))


def test_chains_run_in_order_and_are_seeded_for_each_image():
    pixels = random_pixels()
    assert linf(apply("noise+jpeg:50", pixels)[0], apply("jpeg:50", apply("noise", pixels)[0])[0]) == 0
    assert len({apply("noise", pixels, *key)[0].tobytes() for key in [("a", 0), ("a", 0), ("b", 0), ("a", 1)]}) == 3


def test_users_functions_join_a_chain():
    pixels = random_pixels()
    spec = [
        f"{SUPPORT / 'plain_defence.py'}:darken",
        lambda image, rng: image + np.uint8(rng.integers(1, 2)),
    ]
    assert linf(apply(spec, pixels)[0], pixels // 2 + 1) == 0
    with pytest.raises(feint.FeintError, match="must return H×W×3 uint8"):
        apply(lambda image: image / 255, pixels)


def test_the_purifier_halves_the_error_and_spares_clean_photos(photos):
    def error(pixels):
        return np.square(pixels - clean.astype(float)).mean()

    clean = load(photos / "coffee.png")
    noisy = feint.attack(clean, method="noise")
    assert error(apply("purifier", clean)[0]) < error(apply("purifier", noisy)[0]) < error(noisy) / 2


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("jpg", "did you mean 'jpeg'"),
        ("jpeg:0", "from 1 to 100"),
        ("jpeg:7.5", "whole number"),
        ("runner-up:x", "index"),
    ],
)
def test_bad_defences(spec, cause):
    with pytest.raises(feint.FeintError, match=cause):
        parse_defense(spec)


def test_defend_writes_the_competitions_csv(colours, colour_model, tmp_path):
    result = tmp_path / "result.csv"
    save(colours / "blue" / "=1+1,x.png", load(colours / "red" / "red0.png"))
    for _ in range(2):
        feint.defend(colours / "blue", result, models=colour_model, defenses="jpeg+random-pad:3")
    assert result.read_text().splitlines()[:2] == ['"./=1+1,x.png",3', "blue0.png,1"]
    with pytest.raises(feint.FeintError, match="--overwrite"):
        feint.defend(colours / "blue", result, models=colour_model, defenses="runner-up:0")
    labels = feint.defend(colours / "blue", result, models=colour_model, defenses="runner-up:0", overwrite=True)
    assert 1 not in labels.values()


def test_defend_goes_on_past_a_damaged_image(colours, colour_model, tmp_path):
    (colours / "red" / "bad.png").write_text("no")
    with pytest.raises(feint.FeintError, match="1 of 5 images could not be read"):
        feint.defend(colours / "red", tmp_path / "r.csv", models=colour_model, defenses="none")
    assert len((tmp_path / "r.csv").read_text().splitlines()) == 4


def test_defend_tells_the_accuracy_even_near_chance(colours, colour_model, tmp_path, caplog):
    caplog.set_level("INFO")
    for defense, told in (("none", "100.0% (12 of 12"), (lambda pixels: np.roll(pixels, 1, 2), "0.0% (0 of 12")):
        feint.defend(colours, tmp_path / "r.csv", models=colour_model, defenses=defense, labels=colours, overwrite=True)
        assert f"Accuracy: {told}" in caplog.text
