import os
import subprocess
import sys

import numpy as np
import pytest
from hub import from_hub
from hypothesis import settings
from paths import ROOT, SUPPORT
from PIL import Image

import feint
from feint.data.samples import write_samples
from feint.submission.sandbox.bubblewrap import Bubblewrap

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

COLOURS = {"blue": (60, 60, 190), "green": (60, 190, 60), "red": (190, 60, 60)}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Predictions go to the test's folder, while downloaded models stay where they are."""
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", os.path.expanduser("~/.cache/huggingface")))  # noqa: PTH111
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def cli():
    def run(*arguments):
        return subprocess.run([sys.executable, "-m", "feint", *map(str, arguments)], capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Four real photos, at 299 px."""
    folder = tmp_path_factory.mktemp("photos")
    for path in write_samples(tmp_path_factory.mktemp("samples")):
        Image.open(path).resize((299, 299)).save(folder / f"{path.stem}.png")
    return folder


@pytest.fixture
def colours(tmp_path):
    """Four 32 px images of each colour, in class folders."""
    rng = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (tmp_path / "clean" / name).mkdir(parents=True)
        for index in range(4):
            pixels = (colour + rng.integers(-20, 20, (32, 32, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / "clean" / name / f"{name}{index}.png")
    return tmp_path / "clean"


@pytest.fixture(scope="session")
def colour_model():
    """Answers blue, green or red, by the strongest channel."""
    return feint.UserModel(f"{SUPPORT / 'tiny_models.py'}:ByColour", "colours", 32, classes=[*COLOURS])


@pytest.fixture(scope="session")
def resnet18():
    return from_hub("resnet18.a1_in1k")


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the evaluation images and PngSuite are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def bubblewrap():
    if Bubblewrap().fault():
        pytest.skip("bubblewrap is not installed or not allowed")
    return {"sandbox": "bubblewrap"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Some tests log file names that are not UTF-8, which a worker could not send."""
    report = yield
    report.sections = [(title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections]
    return report
