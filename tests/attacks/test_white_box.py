"""APGD, Square, and gradients through defences."""

import numpy as np
import pytest
import torch
from pictures import linf, load, random_pixels
from tiny_models import small_cnn

import feint
from feint.attacks.gradient.apgd import checkpoints, targeted_dlr
from feint.attacks.gradient.through_defense import DefenseTwin
from feint.defenses.registry import parse_defense
from feint.models.registry import load_classifiers
from feint.models.tensors import to_tensor

CPU = torch.device("cpu")
MODEL = feint.UserModel(small_cnn(), "cnn", 32, std=[0.05] * 3, mean=[0.5] * 3)
IMAGES = [random_pixels(32, 32, seed) for seed in range(4)]


def answers(images):
    return load_classifiers([MODEL], "cpu", "float32")[0].logits(images).argmax(1)


def test_the_papers_checkpoints_and_loss():
    assert list(checkpoints(100)) == [22, 41, 57, 70, 80, 87, 93, 99]
    loss = targeted_dlr(torch.tensor([0]), torch.tensor([4]))(torch.tensor([[9.0, 7, 5, 3, 1]]), torch.tensor([0]))
    assert loss.item() == pytest.approx(-(9 - 1) / (9 - (5 + 3) / 2))


@pytest.mark.parametrize(("method", "steps"), [("apgd", 10), ("square", 500)])
def test_each_changes_the_answer_or_reaches_its_target(method, steps):
    options = {"method": method, "models": MODEL, "steps": steps, "eps": 32}
    away, aimed = feint.attack(IMAGES, **options), feint.attack(IMAGES, targets=3, **options)
    assert (answers(away) != answers(IMAGES)).all() and (answers(aimed) == 3).all() and linf(away[0], IMAGES[0]) == 32


@pytest.mark.parametrize("spec", ["blur", "median:3", "resize", "random-pad", "purifier"])
def test_a_twin_computes_what_its_defence_does(photos, spec):
    pixels, ((step, twin),) = load(photos / "coffee.png"), DefenseTwin(parse_defense(spec)).steps
    real = step.function(pixels, np.random.default_rng(3)).astype(float)
    ours = 255 * twin(to_tensor([pixels], CPU), np.random.default_rng(3))[0].permute(1, 2, 0).numpy()
    assert np.abs(ours - real)[(real != 128).any(2)].mean() < 0.3


def test_only_a_random_defence_gets_several_draws():
    twins = [DefenseTwin(parse_defense(spec)) for spec in ("jpeg", "jpeg+noise")]
    assert [len(twin(to_tensor(IMAGES[:1], CPU), [np.random.default_rng(0)])[0]) for twin in twins] == [1, 4]


@pytest.mark.parametrize("method", ["pgd", "apgd", "square"])
def test_an_attack_goes_through_the_defence(method):
    def coarse(pixels):
        return pixels & 0xF0

    results = feint.attack(IMAGES, method=method, models=MODEL, defenses=coarse, eps=32)
    assert (answers([*map(coarse, results)]) != answers([*map(coarse, IMAGES)])).all()
