"""Users' own models, as their training scripts and exporters save them."""

import argparse
import pathlib

import numpy as np
import onnx
import pytest
import timm
import torch
import transformers
from pictures import random_pixels
from tiny_models import small_cnn
from torch import nn

import feint
from feint.models.registry import load_classifiers

SMALL = "test_resnet"
IMAGES = [random_pixels(60, 90, seed) for seed in range(3)]
EXAMPLE = torch.rand(2, 3, 48, 48)

pytestmark = pytest.mark.filterwarnings("ignore")


def logits(spec, images=IMAGES):
    return load_classifiers([spec], "cpu", "float32")[0].logits(images)


@pytest.fixture(scope="module")
def state():
    torch.manual_seed(0)
    return timm.create_model(SMALL, num_classes=12).state_dict()


@pytest.fixture
def saved(tmp_path):
    def save(content, ending=".pth"):
        torch.save(content, path := tmp_path / f"{SMALL}.{len([*tmp_path.iterdir()])}{ending}")
        return path

    return save


def prefixed(prefix, state):
    return {prefix + key: tensor for key, tensor in state.items()}


def test_a_training_scripts_checkpoint_gives_the_same_answers(state, saved):
    moments = {"state": {0: {"exp_avg": torch.ones(3)}}, "param_groups": [{"lr": 0.1}]}
    options = {"args": argparse.Namespace(lr=0.1, out=pathlib.PurePosixPath("runs")), "best": np.float64(0.7)}
    for file in (
        saved({"net": state, "acc": torch.tensor(69.8), "epoch": 90}),
        saved({"model_state_dict": state, "optimizer": moments, **options}, ".pth.tar"),
        saved({"state_dict": prefixed("model._orig_mod.", state), "hyper_parameters": options}, ".ckpt"),
        saved({"model": state, "model_ema": state}),
    ):
        assert (logits(file) == logits(saved(state))).all()


def test_two_sets_of_weights_are_not_guessed_between(state, saved):
    averaged = state | {"fc.bias": state["fc.bias"] + 1}
    file = saved({"model": state, "model_ema": averaged})
    with pytest.raises(feint.FeintError, match='declare weights = "model" or "model_ema"'):
        logits(file)
    assert (logits(feint.UserModel(file, weights="model_ema")) == logits(saved(averaged))).all()


@pytest.mark.parametrize("prefix", ["", "model.", "1."])
def test_a_stored_normaliser_is_used(state, saved, prefix):
    normaliser = {"normalize.mean": torch.tensor([0.25, 0.5, 0.75]).view(1, 3, 1, 1), "normalize.std": torch.ones(3)}
    declared = feint.UserModel(saved(state), mean=[0.25, 0.5, 0.75], std=[1, 1, 1])
    assert (logits(saved(prefixed(prefix, state) | normaliser)) == logits(declared)).all()
    assert (logits(declared) != logits(saved(state))).any()


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"norm.mean": torch.zeros(3)}, "holds norm.mean; in a TOML file, declare the model's mean and std"),
        ({"mean": torch.full((3,), 120.0), "std": torch.full((3,), 60.0)}, "scale = 255"),
        ({"temperature": torch.ones(1)}, "also holds temperature, which the architecture has no place for"),
    ],
)
def test_no_other_stored_tensor_is_passed_over(state, saved, extra, cause):
    with pytest.raises(feint.FeintError, match=cause):
        logits(saved(prefixed("model.", state) | extra))


def test_an_image_tower_is_no_classifier(tmp_path):
    with torch.device("meta"):
        shapes = timm.create_model("resnet50_clip.openai").state_dict()
    torch.save({key: torch.tensor(1e-3).expand(t.shape) for key, t in shapes.items()}, tmp_path / "resnet50_clip.x.pth")
    with pytest.raises(feint.FeintError, match="is an embedding model"):
        logits(tmp_path / "resnet50_clip.x.pth")


class FeaturesFirst(nn.Module):
    def __init__(self, pack=tuple):
        super().__init__()
        self.net, self.pack = small_cnn().eval(), pack

    def forward(self, images):
        return self.pack([self.net[:-1](images), self.net(images)])


def test_several_outputs_are_listed_and_can_be_chosen(tmp_path):
    wanted = logits(feint.UserModel(small_cnn(), size=48))
    torch.onnx.export(FeaturesFirst(), (EXAMPLE,), tmp_path / "two.onnx", output_names=["a", "b"], verbose=False)
    for model, choice in ((FeaturesFirst(), 1), (tmp_path / "two.onnx", "b"), (tmp_path / "two.onnx", 1)):
        with pytest.raises(feint.FeintError, match=r"several outputs \(.*64\), .*10\)\); choose .* output = "):
            logits(feint.UserModel(model, size=48))
        np.testing.assert_allclose(logits(feint.UserModel(model, size=48, output=choice)), wanted, atol=1e-5)
    named = FeaturesFirst(lambda outputs: dict(zip(("features", "logits"), outputs, strict=True)))
    assert (logits(feint.UserModel(named, size=48)) == wanted).all()


@pytest.mark.parametrize("form", ["traced", "scripted", "exported", "exported for any batch"])
def test_a_program_scores_and_is_attacked_at_the_size_that_it_was_saved_for(tmp_path, form):
    network, file = small_cnn().eval(), tmp_path / ("net.pt2" if "exported" in form else "net.pt")
    if "exported" in form:
        shapes = ({0: torch.export.Dim.AUTO},) if "any" in form else None
        torch.export.save(torch.export.export(network, (EXAMPLE,), dynamic_shapes=shapes), file)
    else:
        (torch.jit.trace(network, EXAMPLE) if form == "traced" else torch.jit.script(network)).save(file)
    model, live = file, feint.UserModel(network, size=48)
    if form == "scripted":
        with pytest.raises(feint.FeintError, match="does not record its input size"):
            logits(file)
        model = feint.UserModel(file, size=48)
    np.testing.assert_allclose(logits(model), logits(live), atol=1e-5)
    ours, theirs = (feint.attack(IMAGES[0], method="fgsm", models=each) for each in (model, live))
    assert (ours == theirs).mean() > 0.99


def test_a_recipe_cannot_name_a_program(tmp_path, photos):
    torch.jit.trace(small_cnn().eval(), EXAMPLE).save(tmp_path / "resnet18.x.pt")
    with pytest.raises(feint.FeintError, match="a recipe runs no code"):
        feint.train("atn", photos, tmp_path / "run", settings=f"ensemble.models.0.name={tmp_path / 'resnet18.x.pt'}")


@pytest.mark.parametrize("channels", [3, 1])
def test_an_onnx_file_with_named_axes_and_one_or_three_channels(tmp_path, channels):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(channels, 4, 3), nn.Flatten(), nn.Linear(4 * 26 * 26, 10)).eval()
    torch.onnx.export(network, (torch.rand(1, channels, 28, 28),), tmp_path / "n.onnx", verbose=False)
    model = onnx.load(tmp_path / "n.onnx")
    for axis, name in zip(model.graph.input[0].type.tensor_type.shape.dim, "nchw", strict=True):
        axis.dim_param = name
    onnx.save(model, tmp_path / "named.onnx")
    image = random_pixels(28, 28)[..., :channels]
    wanted = network((torch.tensor(image).permute(2, 0, 1)[None] / 255 - 0.1) / 0.3).detach().numpy()
    for each in (tmp_path / "n.onnx", tmp_path / "named.onnx", network):
        found = logits(feint.UserModel(each, size=28, mean=[0.1], std=[0.3]), [np.broadcast_to(image, (28, 28, 3))])
        np.testing.assert_allclose(found, wanted, atol=1e-4)


class Returns(nn.Module):
    def __init__(self, pack):
        super().__init__()
        self.pack = pack

    def forward(self, images):
        features = images.flatten(1)[:, :64]
        return self.pack(features, features[:, :10])


@pytest.mark.parametrize(
    ("pack", "output"),
    [
        (lambda features, scores: (features, [scores, scores]), "1.0"),
        (lambda features, scores: {"features": features, "heads": {"logits": scores}}, "heads.logits"),
        (lambda features, scores: (features, scores[:, None]), 1),
        (lambda features, scores: {"last_hidden_state": features.view(-1, 8, 8), "pooler_output": scores}, 1),
    ],
)
def test_features_are_never_taken_for_classes(pack, output):
    with pytest.raises(feint.FeintError, match="several outputs"):
        logits(Returns(pack))
    assert logits(feint.UserModel(Returns(pack), output=output)).shape == (3, 10)


def test_tensors_beside_the_networks_table_are_used_or_named(state, saved):
    for extra in ({"head": nn.Linear(12, 5).state_dict()}, {"norm": {"shift": torch.ones(3)}}):
        for network in ({"backbone": state}, state):
            with pytest.raises(feint.FeintError, match="also holds"):
                logits(saved(network | extra))
    numbers = {"mean": [0.2, 0.3, 0.4], "std": [0.5, 0.6, 0.7]}
    assert np.allclose(logits(saved({"model": state} | numbers)), logits(feint.UserModel(saved(state), **numbers)))
    assert (logits(saved([state, {"losses": torch.rand(9)}])) == logits(saved(state))).all()


@pytest.mark.parametrize("layer", [nn.Dropout(), nn.BatchNorm2d(3)])
def test_a_program_exported_in_training_mode_is_refused(layer, tmp_path):
    network = nn.Sequential(layer, small_cnn())
    for mode in ("train", "eval"):
        torch.export.save(torch.export.export(getattr(network, mode)(), (EXAMPLE,)), tmp_path / f"{mode}.pt2")
    assert len(logits(tmp_path / "eval.pt2")) == 3
    with pytest.raises(feint.FeintError, match="training mode"):
        logits(tmp_path / "train.pt2")


@pytest.mark.parametrize("mean", [[0.4], [0.4] * 3])
def test_a_transformers_model_with_one_channel_gets_grey(mean, tmp_path):
    config = transformers.ViTConfig(num_channels=1, image_size=32, hidden_size=12, num_hidden_layers=1)
    (network := transformers.ViTForImageClassification(config).eval()).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size=32, image_mean=mean, image_std=mean).save_pretrained(tmp_path)
    grey = random_pixels(32, 32)[..., :1]
    expected = network((torch.from_numpy(grey).permute(2, 0, 1)[None] / 255 - 0.4) / 0.4).logits.detach()
    assert np.allclose(logits(tmp_path, [grey.repeat(3, 2)]), expected, atol=1e-5)
