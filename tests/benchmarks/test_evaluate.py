import json

import numpy as np
import pytest
import torch
from pictures import save
from torch import nn

import feint
from feint.benchmarks.robustness.cascade import Cascade

LEADS = [1, 3, 7, 15, 31, 99]  # in levels, so that each image falls at eps 1, 2, 4, 8, 16 or never
LEFT = [5 / 6, 4 / 6, 3 / 6, 2 / 6]
QUICK = {"steps": 10, "queries": 300}


class Halves(nn.Module):
    """Compares the top half's brightness with the bottom's, so the smallest eps that changes its answer is known."""

    def __init__(self, classes=2, before=lambda images: images):
        super().__init__()
        self.classes, self.before = classes, before

    def forward(self, images):
        means = self.before(images).unflatten(2, (2, -1)).mean((1, 3, 4))
        return 100 * torch.cat([means, means.new_zeros(len(means), self.classes - 2)], 1)


def declared(module):
    return feint.UserModel(module, "halves", 4)


@pytest.fixture
def halves(tmp_path):
    for index, lead in enumerate(LEADS):
        pixels = np.full((4, 4, 3), 100, np.uint8)
        pixels[2 * (index % 2) :][:2] += lead
        save(tmp_path / "images" / str(index % 2) / f"{index}.png", pixels)
    return tmp_path / "images"


def accuracies(report):
    return [row["robust_accuracy"] for row in report["results"]]


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_the_curve_is_the_true_one(halves, classes):
    report = feint.evaluate(halves, models=declared(Halves(classes)), labels=halves, **QUICK)
    assert accuracies(report) == pytest.approx(LEFT) and not report["curves"][0]["gradient_masked"]
    assert [sum(row["broken_by"].values()) for row in report["results"]] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("step", "note"),
    [
        (lambda x: (x * 255).round() / 255, "straight through"),
        (lambda x: torch.floor_(x * 255 + 0.5) / 255, "straight through"),
        (lambda x: (x * 255 + 0.5).byte() / 255, "attacks that need none"),
        (lambda x: 2 * x.detach() - x, "queries broke"),  # its gradient points the wrong way
    ],
)
def test_a_masked_gradient_is_named_and_seen_through(halves, step, note):
    report = feint.evaluate(halves, models=declared(Halves(before=step)), labels=halves, **QUICK)
    (curve,) = report["curves"]
    assert accuracies(report) == pytest.approx(LEFT) and curve["gradient_masked"] and note in curve["notes"][0]


@pytest.mark.filterwarnings("ignore")
def test_an_onnx_file_gets_the_attacks_that_need_no_gradient(cli, halves, tmp_path):
    torch.onnx.export(Halves(), (torch.rand(1, 3, 4, 4),), tmp_path / "net.onnx", verbose=False)
    files = ["--json", tmp_path / "r.json", "--html", tmp_path / "r.html"]
    command = ["evaluate", halves, "--models", tmp_path / "net.onnx", "--queries", 300, *files]
    result = cli(*command, "--min-accuracy", 0.5)
    report = json.loads((tmp_path / "r.json").read_text())
    assert result.returncode == 1 and "33.3% at eps 8, which is below" in result.stderr and "83.3" in result.stdout
    assert "this bound is weaker" in result.stderr and "no labels" in result.stderr
    assert accuracies(report) == pytest.approx(LEFT) and report["curves"][0]["attacks"] == ["generator", "square"]
    assert (tmp_path / "r.html").read_text().count("<img") == 12 and cli(
        *command, "--min-accuracy", 0.3
    ).returncode == 0


def test_it_attacks_through_a_users_function_and_counts_a_wrong_image_against_it(halves):
    def flatten(pixels):
        return pixels & 0xFE  # the image with a lead of 1 becomes a tie

    report = feint.evaluate(
        halves, models=declared(Halves()), labels=halves, defenses=[flatten], eps=[0, 8, 60], steps=10, queries=0
    )
    assert accuracies(report) == pytest.approx([1, 2 / 6, 0])
    (halves / "0" / "0.png").rename(halves / "1" / "0.png")
    (row,) = feint.evaluate(halves, models=declared(Halves()), labels=halves, eps=2, **QUICK)["results"]
    assert (row["clean_accuracy"], row["robust_accuracy"], sum(row["broken_by"].values())) == pytest.approx(
        (5 / 6, 4 / 6, 1)
    )


def test_a_stopped_run_goes_on_but_not_with_changed_code(halves, monkeypatch):
    def stop(done, total, note):
        if done == total and note == "evaluating":
            raise KeyboardInterrupt

    counts, run = [], Cascade.run
    monkeypatch.setattr(Cascade, "run", lambda self, cases: counts.append(len(cases)) or run(self, cases))
    with pytest.raises(KeyboardInterrupt):
        feint.evaluate(halves, models=declared(Halves(before=abs)), progress=stop, **QUICK)
    reports = [feint.evaluate(halves, models=declared(Halves(before=step)), **QUICK) for step in (torch.sqrt, abs, abs)]
    assert counts == [6, 6, 0, 6] and reports[1] == reports[2]


class RedAgainstBlue(nn.Module):
    def forward(self, images):
        red, _, blue = images.mean((2, 3)).T
        return 100 * torch.stack([red + 0.02, blue], 1)


@pytest.mark.parametrize("attacks", [{"queries": 0}, {"steps": 1}])
def test_a_grey_image_is_attacked_in_colour_if_the_model_sees_colour(attacks):
    report = feint.evaluate(torch.full((2, 3, 4, 4), 0.4), models=RedAgainstBlue(), eps=[2, 3], **QUICK | attacks)
    assert accuracies(report) == [1, 0]


class Certain(Halves):
    def forward(self, images):
        return (1e4 * super().forward(images)).softmax(1)


def test_a_saturated_softmax_hides_nothing(halves):
    report = feint.evaluate(halves, models=declared(Certain()), steps=10, queries=0)
    assert accuracies(report) == pytest.approx(LEFT) and not report["curves"][0]["gradient_masked"]


def test_a_defence_may_take_only_the_images_size(halves):
    mask = np.ones((4, 4, 3), np.uint8)
    report = feint.evaluate(halves, models=declared(Halves()), defenses=lambda pixels: pixels * mask, **QUICK)
    assert accuracies(report) == pytest.approx(LEFT)
