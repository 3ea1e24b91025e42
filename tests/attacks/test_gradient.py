import numpy as np
import pytest
import torch
import torchattack
from pictures import linf, load, random_pixels, save
from tiny_models import small_cnn

import feint
from feint.attacks.gradient.bsr import shuffle_and_rotate
from feint.attacks.gradient.di_fgsm import resize_and_pad
from feint.attacks.gradient.fgsm import PGD
from feint.attacks.registry import METHODS

MODELS = [feint.UserModel(small_cnn(seed), f"cnn{seed}", 32) for seed in (0, 1)]


@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("generator", "refine", "apr")])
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
    monkeypatch.setattr(PGD, "random_start", False)
    networks = [model.model.eval() for model in MODELS]

    def ensemble(images):
        return sum(network(images) for network in networks) / 2

    pixels = load(photos / "coffee.png")[100:132, 100:132]
    images = torch.tensor(pixels).permute(2, 0, 1)[None] / 255
    theirs = peer(ensemble, lambda x: x, "cpu", eps=16 / 255, **options)(images, ensemble(images).argmax(1))
    theirs = (255 * theirs[0]).round().permute(1, 2, 0).detach().numpy()
    assert (feint.attack(pixels, method=method, models=MODELS) == theirs).mean() > 0.99


def test_bsr_takes_as_many_views_as_asked_for():
    views, network = [], small_cnn()
    network.register_forward_pre_hook(lambda _, inputs: views.append(len(inputs[0]) * inputs[0].requires_grad))
    attack = feint.load_attack("bsr", models=feint.UserModel(network, size=32), steps=2, copies=3)
    views.clear()
    feint.attack(random_pixels(), method=attack)
    assert sum(views) == 6 and attack.identity["copies"] == 3
    with pytest.raises(feint.FeintError, match="is for bsr"):
        feint.load_attack("pgd", models=MODELS, copies=3)


def test_an_image_comes_out_the_same_alone_and_in_a_batch(photos, resnet18):
    clean, attack = [load(path) for path in photos.iterdir()], feint.load_attack("pgd", models=resnet18, steps=2)
    assert attack.device == "cuda" or attack.batch_size == 4
    assert (feint.attack(clean, method=attack)[2] == feint.attack(clean[2], method=attack)).mean() > 0.8


def test_bsr_only_moves_pixels_when_it_does_not_rotate(monkeypatch):
    monkeypatch.setattr("feint.attacks.gradient.bsr.ANGLE_SPREAD", 0.0)
    image = torch.rand(1, 1, 60, 90)
    copies = shuffle_and_rotate(image, np.random.default_rng(0), 8)
    assert not torch.allclose(copies, image, atol=0.1)
    for copy in copies:
        torch.testing.assert_close(copy.flatten().sort().values, image.flatten().sort().values, atol=1e-3, rtol=0)


def test_input_diversity_pads_half_the_views_with_grey():
    views = torch.cat([resize_and_pad(torch.ones(1, 3, 50, 60), np.random.default_rng(seed), 1) for seed in range(200)])
    padded = (views == 0.5).float().mean((1, 2, 3))
    assert views.shape[2:] == (50, 60) and 0.35 < (padded > 0).float().mean() < 0.65 and padded.max() < 0.25


def test_loading_and_running_an_attack_leaves_the_hosts_random_numbers_alone(tmp_path):
    (tmp_path / "net.py").write_text(
        "import torch\ndef build(): return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 3))"
    )
    before = torch.get_rng_state()
    feint.attack(random_pixels(), method="pgd", models=feint.UserModel(f"{tmp_path}/net.py:build", size=8))
    assert torch.get_rng_state().equal(before)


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


class Changed(torch.nn.Module):
    def __init__(self, before=lambda images: images, after=lambda logits: logits):
        super().__init__()
        self.net, self.before, self.after = small_cnn(), before, after

    def forward(self, images):
        return self.after(self.net(self.before(images)))


@pytest.mark.parametrize("step", [lambda x: (x * 255).round() / 255, torch.Tensor.detach, lambda x: (x > 0.5).float()])
def test_a_gradient_of_zero_is_an_error_even_in_an_ensemble(step):
    with pytest.raises(feint.FeintError, match=r"gradient of masked is zero.*needs? no gradient"):
        feint.load_attack("pgd", models=[MODELS[0], feint.UserModel(Changed(step), "masked", 32)])


@pytest.mark.parametrize("after", [lambda logits: 1e4 * logits, lambda logits: (30 * logits).softmax(1)])
def test_a_sure_model_or_a_final_softmax_does_not_pass_for_robustness(after):
    pixels = random_pixels(32, 32)
    result = feint.attack(pixels, method="fgsm", models=feint.UserModel(Changed(after=after), size=32), eps=4)
    assert np.abs(result.astype(int) - pixels).mean() > 3


def test_with_labels_a_wrong_answer_is_not_mended(colours, colour_model, tmp_path):
    save(colours / "red" / "faint.png", np.full((32, 32, 3), (100, 104, 90), np.uint8))  # taken for green
    rows = [f"{path.name},{['blue', 'green', 'red'].index(path.parent.name) + 1}" for path in colours.glob("*/*")]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    for name, labels in {"blind": None, "csv": tmp_path / "labels.csv", "folders": colours}.items():
        feint.attack(colours, tmp_path / name, method="pgd", models=colour_model, labels=labels, eps=4)
        assert load(tmp_path / name / "red" / "faint.png")[0, 0].argmax() == (1 if labels else 0)
    in_memory = feint.attack(
        load(colours / "red" / "faint.png"), method="pgd", models=colour_model, labels="red", eps=4
    )
    assert linf(in_memory, load(tmp_path / "csv" / "red" / "faint.png")) == 0
    with pytest.raises(feint.FeintError, match="uses no labels"):
        feint.attack(colours, tmp_path / "out", labels=colours)
