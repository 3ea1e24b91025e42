import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import timm
import torch
from paths import ROOT
from PIL import Image

import feint

DOCS = ROOT / "docs"
CLASSES = ["dog", "elephant", "guitar", "horse"]
# What makes the guides' commands small.
SMALLER = {
    r"(feint score nips.*|feint pack .*(--time-limit|defense).*)": r"\1 --models resnet18.a1_in1k",
    r"(feint validate .*|feint arena .*)": r"\1 --sandbox bubblewrap",
    r"--rivals(.*)--time-limit \d+": r"attack.zip targeted.zip defense.zip\1",
    r"--time-limit 480": "--time-limit 100",
    r"steps=\d+": "steps=2 --set batch_size=2",
    r"(feint evaluate .*)": r"\1 --steps 2 --queries 0",
}


def follow(guide, folder):
    script = "".join(re.findall(r"```sh\n(.*?)```", (DOCS / guide).read_text(encoding="utf-8"), re.DOTALL))
    for pattern, smaller in SMALLER.items():
        script = re.sub(pattern, smaller, script)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-exc", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def own_model(photos, tmp_path, resnet18):
    """As the guides describe it. Its head knows each of four photos as one class."""
    network = timm.create_model(resnet18, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    features = []
    for name, photo in zip(CLASSES, sorted(photos.iterdir()), strict=True):
        (tmp_path / "test" / name).mkdir(parents=True)
        features.append(network(transform(Image.open(shutil.copy(photo, tmp_path / "test" / name)))[None]).detach())
    head = {"fc.weight": torch.nn.functional.normalize(torch.cat(features)), "fc.bias": torch.zeros(4)}
    torch.save(network.state_dict() | head, tmp_path / "resnet18.mine.pth")
    declaration = re.search(r"```toml\n(.*?)```", (DOCS / "test-a-model.md").read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "mine.toml").write_text(declaration[1])
    shutil.copytree(photos, tmp_path / "photos")


def test_the_guide_to_a_competition(photos, tmp_path, resnet18, bubblewrap):
    shutil.copytree(photos, tmp_path / "nips" / "images")
    labels = feint.defend(photos, tmp_path / "labels.csv", models=resnet18, defenses="none")
    rows = [f"{Path(name).stem},{label},341\n" for name, label in labels.items()]
    (tmp_path / "nips" / "dev_dataset.csv").write_text("".join(["ImageId,TrueLabel,TargetClass\n", *rows]))
    follow("compete.md", tmp_path)
    assert all(name in (tmp_path / "contest" / "results.html").read_text() for name in ("targeted", "defense"))


def test_the_guide_to_testing_a_model(own_model, tmp_path):
    assert "purifier" in follow("test-a-model.md", tmp_path) and (tmp_path / "robustness.html").is_file()


def test_the_guide_to_training(own_model, tmp_path):
    assert "white-box" in follow("train-a-generator.md", tmp_path) and len([*tmp_path.glob("aimed/*/*.png")]) == 4


def test_the_reference_is_that_of_the_code_and_explains_every_entry():
    for name, text in runpy.run_path(DOCS / "reference.py")["pages"]().items():
        assert (DOCS / name).read_text(encoding="utf-8") == text, "run python docs/reference.py"
        assert not re.findall(r".*\|  \|$", text, re.MULTILINE)


def test_the_site_builds_and_every_link_leads_somewhere(tmp_path):
    """The top pages join it here, so that their links are checked too."""
    shutil.copytree(DOCS, tmp_path / "source" / "docs")
    for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "source")
    (tmp_path / "source" / "index.rst").write_text("feint\n=====\n\n.. toctree::\n   :glob:\n\n   *\n   docs/index\n")
    command = [sys.executable, "-m", "sphinx", "-Wq", "-c", DOCS, tmp_path / "source", tmp_path / "site"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
