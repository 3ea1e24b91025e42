"""`feint train --from`."""

import shutil

import numpy as np
import pytest
import torch
from launching import GENERATOR
from pictures import load
from tiny_models import small_cnn

import feint
from feint.core import onnx_runtime
from feint.models import network_file
from feint.models.network_file import NetworkFile
from feint.submission.generator import find_generator
from feint.training.engine.checkpoint import Checkpoint
from feint.training.engine.parent import Parent

STANDING_STILL = ["steps=1", "batch_size=4", "optimizer.learning_rate=1e-12"]


def model(seed):
    return feint.UserModel(small_cnn(seed), f"cnn{seed}", 32)


@pytest.mark.parametrize("name", ["default", "fast", "p-atn", "purifier", "int8 alone"])
def test_a_run_starts_as_the_shipped_network(photos, tmp_path, monkeypatch, name):
    start = str(shutil.copy(find_generator("fast"), tmp_path)) if name == "int8 alone" else name
    monkeypatch.setattr(torch.nn.BatchNorm2d, "train", lambda self, mode=True: torch.nn.Module.train(self, False))
    recipe, settings = ("purifier", []) if name == "purifier" else ("adapt", ["eps=[16]"])
    feint.train(
        recipe, photos, tmp_path / "run", start_from=start, models=model(0), settings=[*STANDING_STILL, *settings]
    )
    pixels = load(photos / "coffee.png")
    with torch.no_grad():
        ours = Checkpoint.load(tmp_path / "run").load_network()(
            torch.tensor(pixels).permute(2, 0, 1)[None] / 255, torch.tensor([16.0])
        )
    theirs = NetworkFile(Parent.open(start).weights).direction(pixels, 16)
    assert (
        np.abs(ours[0].permute(1, 2, 0).numpy() - theirs).mean()
        < (0.06 if "int8" in name else 1e-3)
        < np.abs(theirs).mean()
    )


def test_the_card_holds_the_whole_line_and_its_sources_stay_white_box(photos, tmp_path):
    settings = ["steps=2", "batch_size=2"]
    feint.train("adapt", photos, tmp_path / "a", models=model(1), settings=[*settings, *GENERATOR])
    feint.train("adapt", photos, tmp_path / "b", models=model(2), settings=settings, start_from=tmp_path / "a")
    feint.export(tmp_path / "b", tmp_path / "b.onnx")
    feint.train("adapt", photos, tmp_path / "c", models=model(3), settings=settings, start_from=tmp_path / "b.onnx")
    feint.train("adapt", photos, tmp_path / "c", models=model(3), settings=["steps=3", "batch_size=2"], resume=True)
    feint.export(tmp_path / "c", tmp_path / "c.onnx")
    card = feint.load_attack(generator=tmp_path / "c.onnx").card
    assert [(stage["name"], stage["steps"]) for stage in card["lineage"]] == [("a", 2), ("b", 2)]
    assert card["sources"] == ["cnn3", "cnn2", "cnn1"] and str(tmp_path) not in str(card)
    feint.attack(photos, tmp_path / "out", generator=tmp_path / "c.onnx")
    rows = feint.score(photos, tmp_path / "out", models=[*map(model, (1, 2, 3, 4))], control=False)["results"]
    assert [row["access"] for row in rows] == ["white-box"] * 3 + ["unknown"]


def test_a_few_named_classes_start_from_the_shipped_tiles(resnet18, photos, tmp_path):
    settings = [*STANDING_STILL, "targets=zebra,84"]
    feint.train("targeted", photos, tmp_path / "run", start_from="targeted", models=resnet18, settings=settings)
    feint.export(tmp_path / "run", tmp_path / "few.onnx")
    pixels = load(photos / "coffee.png")
    ours, shipped = (
        feint.attack(pixels, targets="zebra", generator=each) for each in (tmp_path / "few.onnx", "targeted")
    )
    assert feint.load_attack(generator=tmp_path / "few.onnx").targets == {84, 340} and (ours == shipped).mean() > 0.99


@pytest.mark.parametrize(
    ("recipe", "start", "cause"),
    [
        ("fast", "default", "the recipe's network is .* and default's is"),
        ("adapt", "purifier", "purifier is a purifier, and the recipe trains a generator"),
        ("adapt", "defualt", "did you mean 'default'"),
        (find_generator("fast"), None, "is a network, not a recipe; .* --from"),
    ],
)
def test_a_start_that_does_not_fit_is_named(photos, tmp_path, recipe, start, cause):
    with pytest.raises(feint.FeintError, match=cause):
        feint.train(recipe, photos, tmp_path / "run", start_from=start)


def test_cuda_gets_a_float_graph(tmp_path, monkeypatch):
    given = []
    monkeypatch.setattr(onnx_runtime, "has_cuda", lambda: True)
    monkeypatch.setattr(
        network_file, "cuda_session", lambda path, *_: given.append(path.name) or onnx_runtime.cpu_session(path)
    )
    for name in ("default", "fast", "p-atn"):
        assert NetworkFile(find_generator(name), "cuda").device == "cuda"
    assert given == ["default.float.onnx", "fast.float.onnx", "p-atn.onnx"]
    alone = tmp_path / "alone.onnx"
    shutil.copy(find_generator("fast"), alone)
    shutil.copy(find_generator("p-atn"), tmp_path / "alone.float.onnx")  # not its twin
    assert NetworkFile(alone, "auto").device == "cpu"
    with pytest.raises(feint.FeintError, match="without --int8"):
        NetworkFile(alone, "cuda")
