import numpy as np
import pytest
from pictures import load, random_pixels
from tiny_models import small_cnn

import feint


def test_a_function_is_held_to_the_budget():
    def wipe(pixels, eps):
        pixels[:] = 0
        return pixels

    image = random_pixels()
    assert (feint.attack(image, method=wipe, eps=5) == (random_pixels().astype(int) - 5).clip(0)).all()
    assert (image == random_pixels()).all()


def test_an_attack_from_a_file_is_white_box_only_where_it_is_declared(photos, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def shake(pixels, eps, rng):\n    return pixels + rng.normal(0, 99, pixels.shape)"
    )
    feint.attack(photos, tmp_path / "out", method=f"{tmp_path}/mine.py:shake", eps=3)
    assert np.abs(load(tmp_path / "out" / "coffee.png").astype(int) - load(photos / "coffee.png")).max() == 3
    models = [feint.UserModel(small_cnn(), name, 16) for name in "ab"]
    reports = [feint.score(photos, tmp_path / "out", models=models, made_on=named) for named in ((), models[1])]
    access = [{row["model"]: row["access"] for row in each["results"] if row["attack"] == "out"} for each in reports]
    assert access == [{"a": "unknown", "b": "unknown"}, {"a": "black-box", "b": "white-box"}]
    assert reports[0]["attacks"][0]["made_by"][0]["attack"] == "mine.py:shake"


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda pixels, eps: None, "must return finite levels"),
        (lambda pixels, eps: pixels[1:], "in its image's shape"),
        (lambda pixels, eps: pixels / 255, "not values from 0 to 1"),
        (lambda pixels: pixels, "failed: TypeError"),
        (3, "a name, a function"),
    ],
)
def test_a_wrong_attack_is_named(function, cause):
    with pytest.raises(feint.FeintError, match=cause):
        feint.attack(random_pixels(), method=function)
