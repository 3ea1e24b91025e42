import pickle

import numpy as np
import pytest
import torch
from pictures import random_pixels
from tiny_models import ByColour, small_cnn
from torch.utils.data import DataLoader, TensorDataset

import feint

PIXELS = np.stack([random_pixels(24, 20, seed) for seed in range(6)])
IMAGES = torch.from_numpy(PIXELS).permute(0, 3, 1, 2) / 255
LABELS = torch.arange(6) % 3
TINTED = (0.3 + 0.04 * torch.eye(3).flip(1)[LABELS, :, None, None]).expand(-1, -1, 8, 8)  # a lead of 10 levels


def test_a_tensor_gives_what_its_bytes_give():
    result = feint.attack(IMAGES, eps=8)
    assert result.dtype == torch.float32 and result.equal(
        torch.from_numpy(feint.attack(PIXELS, eps=8)).permute(0, 3, 1, 2) / 255
    )
    assert feint.attack(IMAGES[2], eps=8).equal(result[2]) and feint.attack(IMAGES[:0]).shape == (0, 3, 24, 20)


@pytest.mark.parametrize(
    "images", [torch.rand(3, 1, 9, 9), torch.rand(3, 3, 9, 9, dtype=torch.float64, requires_grad=True)]
)
def test_the_budget_holds_against_a_tensor_between_levels(images):
    result = feint.attack(images, eps=2)
    assert (result.shape, result.dtype) == (images.shape, images.dtype)
    assert (255 * (result - images).abs().max()).item() == pytest.approx(2, abs=2e-3)


def test_a_loader_brings_its_labels_to_attack_score_and_evaluate():
    loader = DataLoader(TensorDataset(TINTED, LABELS.where(torch.arange(6) > 0, 1)), batch_size=4)
    attacked = feint.attack(loader, method="pgd", models=ByColour(), eps=6)
    assert ByColour()(attacked)[0].argmax() == 0  # it was wrong already, and is not mended
    report = feint.score(loader, {"pgd": attacked, "none": TINTED}, models=ByColour())
    assert [(row["attack"], row["error_rate"]) for row in report["results"]] == [
        ("pgd", 1),
        ("none", pytest.approx(1 / 6)),
    ]
    assert report["attacks"][0]["eps"] == [6] and report["models"][0]["preprocessing"]["size"] == [8, 8]
    rows = feint.evaluate(loader, models=ByColour(), eps=[4, 6], steps=5, queries=20)["results"]
    assert [row["robust_accuracy"] for row in rows] == pytest.approx([5 / 6, 0])


class Attacked(torch.utils.data.Dataset):
    def __init__(self, attack):
        self.attack = attack

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return feint.attack(IMAGES[index], method=self.attack)


def test_a_loaded_attack_pickles_and_works_in_workers():
    generator, pgd = (
        feint.load_attack(),
        feint.load_attack("pgd", models=feint.UserModel(small_cnn(), size=24), steps=2),
    )
    for attack in (generator, pgd):
        assert feint.attack(IMAGES, method=pickle.loads(pickle.dumps(attack))).equal(
            feint.attack(IMAGES, method=attack)
        )
    assert next(iter(DataLoader(Attacked(generator), batch_size=2, num_workers=1))).equal(feint.attack(IMAGES[:2]))


def test_a_live_attack_follows_the_weights_and_leaves_the_module_alone():
    network = small_cnn().train()
    attack = feint.load_attack("fgsm", models=feint.UserModel(network, size=(24, 20), live=True))
    before = feint.attack(IMAGES, method=attack, labels=LABELS)
    network.load_state_dict(small_cnn(1).state_dict())
    after = feint.attack(IMAGES, method=attack, labels=LABELS)
    assert after.equal(feint.attack(IMAGES, method="fgsm", models=small_cnn(1), labels=LABELS)) and not after.equal(
        before
    )
    assert network[1].training and network[1].num_batches_tracked == 0
    assert all(weight.requires_grad and weight.grad is None for weight in network.parameters())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: feint.attack(IMAGES * 4 - 2), "pass it unnormalised"),
        (lambda: feint.attack(IMAGES.permute(0, 2, 3, 1)), "N×C×H×W"),
        (lambda: feint.attack(IMAGES, eps=0.5), "the smallest is 1"),
        (lambda: feint.score({1}, IMAGES, models=ByColour()), "images must be a folder, PIL"),
        (lambda: feint.score(IMAGES, IMAGES[:2], models=ByColour()), "an image for each clean one"),
        (lambda: feint.evaluate(IMAGES, models=ByColour(), labels=[0]), "1 labels for 6 images"),
        (lambda: feint.evaluate(IMAGES, models=ByColour(), labels=torch.eye(6)), "index or name"),
        (lambda: feint.evaluate(IMAGES, models=3), "not a torch module"),
    ],
)
def test_a_wrong_type_is_told_what_to_pass(call, cause):
    with pytest.raises(feint.FeintError, match=cause):
        call()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_budget_holds_in_half_precision(dtype):
    images = torch.rand(4, 3, 16, 16).to(dtype)
    assert 1.9 < 255 * (feint.attack(images, eps=2).float() - images.float()).abs().max() < 2.002


@pytest.mark.parametrize(
    "loader",
    [
        DataLoader(TensorDataset(TINTED, LABELS), batch_size=None),
        DataLoader(TensorDataset(TINTED, LABELS[:, None]), batch_size=4),
        DataLoader([{"image": image, "label": label} for image, label in zip(TINTED, LABELS, strict=True)], 4),
    ],
)
def test_loaders_of_other_forms(loader):
    assert feint.attack(loader, eps=3).equal(feint.attack(TINTED, eps=3))
    assert feint.score(loader, loader, models=ByColour())["results"][0]["clean_accuracy"] == 1


def test_a_loader_of_mixed_sizes_gives_a_list():
    images = [torch.rand(3, 8, 8), torch.rand(3, 9, 12)]
    assert [each.shape for each in feint.attack(DataLoader(images))] == [(3, 8, 8), (3, 9, 12)]


def test_an_order_or_a_size_that_is_unknown_is_not_guessed():
    with pytest.raises(feint.FeintError, match="shuffle=False"):
        feint.score(DataLoader(TensorDataset(TINTED), 2, shuffle=True), TINTED, models=ByColour())
    with pytest.raises(feint.FeintError, match="differ in size"):
        feint.evaluate([torch.rand(3, 8, 8), torch.rand(3, 9, 9)], models=ByColour())
    with pytest.raises(feint.FeintError, match="loaded for 299 px"):
        feint.attack(TINTED, method=feint.load_attack("fgsm", models=ByColour()))
