import shutil

import numpy as np
import pytest
import torch
from packed import run_packed
from pictures import contents, linf, load, random_pixels
from torch import nn

import feint
from feint.data.png import read_stamp
from feint.models.soft_gradients import soften_relus
from feint.training.engine.checkpoint import Checkpoint
from feint.training.targeted.tiles import Tiles

DULL = np.full((299, 299, 3), (128, 127, 128), np.uint8)  # a grey image would stay grey
NAMES = ["astronaut.png", "chelsea.png", "coffee.png", "rocket.png"]


@pytest.fixture(scope="module")
def few(photos, colour_model, tmp_path_factory):
    """A run for blue and red, but not green, and its export."""
    folder = tmp_path_factory.mktemp("few")
    settings = ["targets=[2, 0]", "steps=12", "batch_size=2", "tiles.side=10", "optimizer.learning_rate=0.5"]
    feint.train("targeted", photos, folder / "run", settings=settings, models=colour_model)
    feint.export(folder / "run", folder / "few.onnx")
    return folder


def rows(path, targets, top=""):
    path.write_text(top + "".join(f"{name},{target}\n" for name, target in zip(NAMES, targets, strict=False)))
    return path


def test_a_few_classes_of_the_users_own_model(few):
    blue, red = feint.attack([DULL, DULL], generator=few / "few.onnx", targets=["blue", 2])
    assert blue[..., 2].mean() > 138 and red[..., 0].mean() > 138 and red[..., 2].mean() < 118
    with pytest.raises(feint.FeintError, match="few was not trained for 'green'"):
        feint.attack(DULL, generator=few / "few.onnx", targets=1)
    with pytest.raises(feint.FeintError, match=r"few\.onnx was trained for 2"):
        feint.pack(few / "a.zip", track="targeted_attack", generator=few / "few.onnx")


class Bright(nn.Module):
    """Red raises both logits, and the second by more."""

    def forward(self, images):
        return images[:, 0].mean((1, 2))[:, None] * torch.tensor([1.0, 2.0])


def test_a_target_is_raised_above_a_similar_class(photos, tmp_path):
    settings = ["targets=[0]", "steps=12", "batch_size=2", "tiles.side=10", "optimizer.learning_rate=0.5"]
    feint.train("targeted", photos, tmp_path / "run", settings=settings, models=feint.UserModel(Bright(), size=32))
    feint.export(tmp_path / "run", tmp_path / "a.onnx")
    assert feint.attack(DULL, generator=tmp_path / "a.onnx", targets=0)[..., 0].mean() < 118


def test_the_export_matches_pytorch(few):
    checkpoint, pixels = Checkpoint.load(few / "run"), random_pixels(299, 299)
    network = Tiles(checkpoint.recipe.tiles, [0, 2]).eval()
    checkpoint.restore({"network": network})
    direction = network(torch.tensor(pixels).permute(2, 0, 1)[None] / 255, torch.tensor([9.0]), torch.tensor([2]))
    expected = (pixels + 9 * direction[0].permute(1, 2, 0).detach().numpy()).round().clip(0, 255)
    assert linf(feint.attack(pixels, eps=9, generator=few / "few.onnx", targets=2), expected) <= 1


def test_soft_relus_keep_the_answer_and_pass_gradients_below_zero():
    network, inputs = nn.Sequential(nn.ReLU(inplace=True)), torch.tensor([[-1.0, 1.0]], requires_grad=True)
    soften_relus(network, 2)
    outputs = network(inputs)
    outputs.sum().backward()
    assert outputs.tolist() == [[0, 1]]
    torch.testing.assert_close(inputs.grad, torch.tensor([[-2.0, 2.0]]).sigmoid())


def test_the_shipped_generator_hits_targets_on_an_unseen_model(photos, resnet18, tmp_path):
    targets = rows(tmp_path / "t.csv", ["zebra", "peacock", "corn", "strawberry"])
    feint.attack(photos, tmp_path / "out", targets=targets, eps=32)
    report = feint.score(photos, tmp_path / "out", targets=targets, models=resnet18, eps=32)
    (result,), (control,) = report["results"], report["control"]
    assert result["access"] == "black-box" and result["target_hit_rate"] >= 0.5 and not control["target_hit_rate"]


def test_every_form_of_a_target_means_the_same(cli, photos, tmp_path):
    forms = {
        "organisers": [rows(tmp_path / "target_class.csv", [341] * 4)],
        "table": [rows(tmp_path / "dev.csv", ["5,341"] * 4, "ImageId,TrueLabel,TargetClass\n")],
        "index": [rows(tmp_path / "index.csv", [340] * 4), "--label-base", 0],
        "name": [rows(tmp_path / "name.csv", ["Zebra"] * 4)],
    }
    for name, options in forms.items():
        assert cli("attack", photos, tmp_path / name, "--targets", *options).returncode == 0
        assert contents(tmp_path / name) == contents(tmp_path / "organisers")
    assert read_stamp(tmp_path / "name" / NAMES[0])["target"] == 340
    assert linf(load(tmp_path / "name" / NAMES[0]), feint.attack(load(photos / NAMES[0]), targets=340)) == 0


def test_resume_redoes_an_image_whose_target_changed(photos, tmp_path):
    for targets, written in (([1, 2, 3, 4], 4), ([1, 2, 3, 5], 1)):
        file = rows(tmp_path / "target_class.csv", targets)
        assert feint.attack(photos, tmp_path / "out", targets=file, resume=True).written == written


@pytest.mark.parametrize(
    ("name", "targets", "options", "cause"),
    [
        ("target_class.csv", [1, 2, 3], {}, "no class for 1 of 4 images, such as rocket.png"),
        ("target_class.csv", [1, 1001, 3, 4], {}, "1000 classes, counted from 1; see chelsea.png"),
        ("target_class.csv", [1, 2, 0, 4], {}, "see coffee.png"),
        ("mine.csv", [1, 2, 3, 4], {}, "say which with --label-base"),
        ("target_class.csv", [1, 2, 3, 4], {"generator": "default"}, "default takes no targets"),
        ("target_class.csv", [1, 2, 3, 4], {"method": "noise"}, "noise takes no targets"),
    ],
)
def test_bad_targets_write_nothing(photos, tmp_path, name, targets, options, cause):
    with pytest.raises(feint.FeintError, match=cause):
        feint.attack(photos, tmp_path / "out", targets=rows(tmp_path / name, targets), **options)
    assert not (tmp_path / "out").exists()


def test_a_gradient_method_seeks_its_target(colour_model):
    result = feint.attack(DULL[:32, :32], method="mi-fgsm", models=colour_model, targets="green")
    assert result[0, 0].tolist() == [112, 143, 112]


def test_a_packed_targeted_attack_equals_feint_attack(photos, tmp_path):
    source = shutil.copytree(photos, tmp_path / "in")
    rows(source / "target_class.csv", [1, 1000, 500, 500])
    feint.pack(tmp_path / "a.zip", track="targeted_attack")
    result = run_packed(tmp_path / "a.zip", source, tmp_path / "out", "12")
    assert result.returncode == 0, result.stderr
    for name, target in zip(NAMES, [0, 999, 499, 499], strict=True):
        assert linf(load(tmp_path / "out" / name), feint.attack(load(photos / name), eps=12, targets=target)) == 0
    with pytest.raises(feint.FeintError, match="--track targeted_attack"):
        feint.pack(tmp_path / "b.zip", generator="targeted")
