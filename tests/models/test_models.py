import csv

import numpy as np
import pytest
import torch
from pictures import load, random_pixels
from tiny_models import small_cnn

import feint
from feint.models.folding import fold_batch_norms
from feint.models.registry import load_classifiers, load_model

CPU = torch.device("cpu")


def logits(spec, images):
    return load_classifiers([spec], "cpu", "float32")[0].logits(images)


class ChannelsLast(torch.nn.Module):
    def forward(self, images):
        return images.permute(0, 3, 1, 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("channels_last", [False, True])
def test_onnx_and_torch_follow_the_same_declaration(tmp_path, photos, channels_last):
    network = torch.nn.Sequential(*[ChannelsLast()] * channels_last, small_cnn()).eval()
    example = torch.zeros((1, 48, 48, 3) if channels_last else (1, 3, 48, 48))
    torch.onnx.export(network, (example,), tmp_path / "net.onnx", verbose=False)
    (tmp_path / "net.toml").write_text(
        'model = "net.onnx"\ncrop = 0.8\nscale = 255\nmean = [100, 120, 140]\nstd = [50, 60, 70]\nbgr = true'
    )
    module = feint.UserModel(
        small_cnn(), size=48, crop=0.8, scale=255, mean=[100, 120, 140], std=[50, 60, 70], bgr=True
    )
    images = [load(photos / "coffee.png")[:200], load(photos / "rocket.png")]
    np.testing.assert_allclose(logits(tmp_path / "net.toml", images), logits(module, images), atol=2e-3)


def test_normalisation_is_applied_once():
    class Means(torch.nn.Module):
        def forward(self, images):
            return images.mean((2, 3))

    model = feint.UserModel(Means(), size=8, mean=[0.5, 0.4, 0.0], std=[0.5, 0.2, 0.1])
    assert logits(model, [np.full((5, 9, 3), 51, np.uint8)])[0] == pytest.approx([-0.6, -1, 2], abs=1e-5)


def test_a_module_in_training_mode_is_left_alone_and_batches_do_not_matter():
    module, images = small_cnn().train(), [random_pixels(seed=seed) for seed in range(3)]
    feint.attack(images, method="pgd", models=module, steps=2)
    assert module.training and module[1].num_batches_tracked == 0 and module[0].weight.requires_grad
    np.testing.assert_allclose(logits(module, images)[:1], logits(module, images[:1]), atol=1e-5)


def test_folding_keeps_the_answer_or_is_not_done():
    class Shortcut(torch.nn.Sequential):
        def forward(self, images):
            return self[1](made := self[0](images)) + made

    plain, probe = small_cnn().eval(), torch.rand(1, 3, 32, 32)
    plain[1].running_mean += 1
    folded = fold_batch_norms(plain, probe)
    assert isinstance(folded[1], torch.nn.Identity)
    torch.testing.assert_close(folded(probe), plain(probe))
    shortcut = Shortcut(*plain[:2])
    assert fold_batch_norms(shortcut, probe) is shortcut


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("resnet18", "choose from resnet18.a1_in1k"),
        ("resnet18.a1_in1", "did you mean 'resnet18.a1_in1k'"),
        ("net.pth", "does not exist"),
        ("nowhere.py:build", "does not exist"),
        ("net.onnx", "gives no gradients"),
    ],
)
def test_bad_names(spec, cause):
    with pytest.raises(feint.FeintError, match=cause):
        load_model(spec, CPU)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("meen = 1", "did you mean 'mean'"), ("std = [1, 0, 1]", "std must"), ("size = '8'", "size must")],
)
def test_bad_declarations(tmp_path, line, cause):
    (tmp_path / "m.toml").write_text(f'model = "m.onnx"\n{line}')
    with pytest.raises(feint.FeintError, match=cause):
        logits(tmp_path / "m.toml", [])


def test_a_hub_model_knows_the_samples_and_is_fooled(resnet18, photos, tmp_path):
    labels = feint.defend(photos, tmp_path / "clean.csv", models=resnet18, defenses="none", label_base=0)
    assert labels["coffee.png"] == 967 and labels["chelsea.png"] in range(281, 286)  # espresso, and the cats
    feint.attack(photos, tmp_path / "default")
    (row,) = feint.score(photos, tmp_path / "default", models=resnet18, control=False)["results"]
    assert row["fooling_rate"] >= 0.75 and (row["access"], row["top_class_name"]) == ("black-box", "brain coral")


def test_clean_accuracy_on_the_competition_images(resnet18, shared_data):
    with (shared_data / "nips17" / "dev_dataset.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[:40]
    answers = logits(resnet18, [load(shared_data / "nips17" / "images" / f"{row['ImageId']}.png") for row in rows])
    assert (answers.argmax(1) + 1 == [int(row["TrueLabel"]) for row in rows]).mean() >= 0.8


def test_two_models_keep_their_own_helper_modules(tmp_path):
    for classes in (2, 3):
        (tmp_path / str(classes)).mkdir()
        (tmp_path / str(classes) / "arch.py").write_text(f"CLASSES = {classes}")
        (tmp_path / str(classes) / "net.py").write_text(
            "import arch, tiny_models\ndef build(): return tiny_models.small_cnn(classes=arch.CLASSES)"
        )
    assert [load_model(f"{tmp_path}/{classes}/net.py:build", CPU).info.classes for classes in (2, 3)] == [2, 3]


@pytest.mark.filterwarnings("ignore")
def test_the_hash_covers_external_weights(tmp_path):
    def digest():
        return load_classifiers([tmp_path / "net.onnx"], "cpu", "float32")[0].info.facts["sha256"]

    torch.onnx.export(small_cnn().eval(), (torch.zeros(1, 3, 32, 32),), tmp_path / "net.onnx", verbose=False)
    before, weights = digest(), tmp_path / "net.onnx.data"
    weights.write_bytes(bytes(weights.stat().st_size))
    assert digest() != before
