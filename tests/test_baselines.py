import numpy as np
import pytest
import torch
import torchattack
from pictures import linf, load, random_pixels
from tiny_models import small_cnn

import feint
from feint.attacking import METHODS
from feint.training import baselines
from feint.training.input_transforms import shrink_and_pad, shuffle_and_rotate

MODELS = [feint.UserModel(small_cnn(seed), f"cnn{seed}", 32) for seed in (0, 1)]


@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("generator", "apr")])
def test_each_method_is_seeded_and_keeps_size_and_budget(method):
    options = {"method": method} | ({} if method == "noise" else {"models": MODELS})
    options |= {} if method in ("noise", "fgsm") else {"steps": 2}
    first, second = random_pixels(31, 45), random_pixels(seed=1)
    together = feint.attack([second, first], eps=8, **options)
    assert linf(together[1], first) == 8
    assert linf(feint.attack(first, eps=8, **options), together[1]) == 0
    assert linf(feint.attack(first, eps=0, **options), first) == 0


@pytest.mark.parametrize(
    ("method", "peer", "options"),
    [
        ("fgsm", torchattack.FGSM, {}),
        ("mi-fgsm", torchattack.MIFGSM, {}),
        ("pgd", torchattack.PGD, {"alpha": 4 / 255, "random_start": False}),
    ],
)
def test_matches_torchattack(photos, monkeypatch, method, peer, options):
    monkeypatch.setitem(baselines.METHODS, "pgd", baselines.replace(baselines.METHODS["pgd"], random_start=False))
    networks = [model.model.eval() for model in MODELS]

    def ensemble(images):
        return sum(network(images) for network in networks) / 2

    pixels = load(photos / "coffee.png")[100:132, 100:132]
    images = torch.tensor(pixels).permute(2, 0, 1)[None] / 255
    theirs = peer(ensemble, lambda x: x, "cpu", eps=16 / 255, **options)(images, ensemble(images).argmax(1))
    theirs = (255 * theirs[0]).round().permute(1, 2, 0).detach().numpy()
    assert (feint.attack(pixels, method=method, models=MODELS) == theirs).mean() > 0.99


def test_bsr_only_moves_pixels_when_it_does_not_rotate(monkeypatch):
    monkeypatch.setattr("feint.training.input_transforms.MOST_ROTATION", 0.0)
    image = torch.rand(1, 1, 299, 299)
    for copy in shuffle_and_rotate(image, np.random.default_rng(0), 4):
        assert not torch.allclose(copy, image[0], atol=0.1)
        torch.testing.assert_close(copy.flatten().sort().values, image.flatten().sort().values, atol=1e-3, rtol=0)


def test_input_diversity_keeps_most_of_the_image():
    view = shrink_and_pad(torch.ones(1, 3, 50, 60), np.random.default_rng(0), 1)
    assert view.shape == (1, 3, 299, 299) and 0.8 < view.mean() < 1


def test_an_ensemble_needs_the_same_classes():
    with pytest.raises(feint.FeintError, match="same classes"):
        feint.load_attack("fgsm", models=[MODELS[0], small_cnn(classes=3)])


def test_eps_0_returns_the_input(colour_model):
    pixels = random_pixels()
    assert linf(feint.attack(pixels, eps=0, method="pgd", models=colour_model), pixels) == 0


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA works here")
def test_a_missing_gpu_is_an_error(colour_model):
    with pytest.raises(feint.FeintError, match="CUDA is not available"):
        feint.load_attack("pgd", models=colour_model, device="cuda")
