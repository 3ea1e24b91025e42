import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from hub import from_hub
from pictures import random_pixels
from PIL import Image

import feint
from feint.benchmarks.tasks import segmentation
from feint.benchmarks.tasks.categories import match_categories
from feint.benchmarks.tasks.detection import Boxes
from feint.models.grad_cam import grad_cam
from feint.models.preprocessing import Preprocessing
from feint.models.torch_model import TorchModel


def instances(folder, names=("a", "b")):
    images = [{"id": 7 + i, "file_name": f"{name}.jpg", "height": 60, "width": 80} for i, name in enumerate(names)]
    boxes = [{"id": i, "image_id": 7 + i, "category_id": 3, "bbox": [10, 10, 20, 20]} for i in range(len(names))]
    path = folder / "instances.json"
    content = {"images": images, "annotations": boxes, "categories": [{"id": 3, "name": "Cat"}]}
    path.write_text(json.dumps(content), encoding="utf-8-sig")
    return path


@pytest.mark.parametrize(("boxes", "expected"), [([10, 10, 20, 20], 1), ([10, 10, 20, 14.4], 0.5), ([50, 30, 9, 9], 0)])
def test_mean_average_precision_worked_out_by_hand(tmp_path, boxes, expected):
    """An overlap of 0.72 passes five of the ten thresholds. Image b is not scored, so it is no miss."""
    found = [{"image_id": 1, "category_id": 1, "score": 0.9, "bbox": boxes}]
    assert Boxes(instances(tmp_path), ["a.png"]).mean_average_precision(["a.png"], found) == pytest.approx(expected)


@pytest.fixture
def scenes(tmp_path):
    for folder, seed in (("clean", 0), ("attacked", 1)):
        (tmp_path / folder).mkdir()
        for name in "ab":
            Image.fromarray(random_pixels(60, 80, seed) // 16).save(tmp_path / folder / f"{name}.png")
    return tmp_path / "clean", tmp_path / "attacked"


def test_a_detector_is_scored_from_the_command_line(cli, scenes, tmp_path):
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    config = transformers.YolosConfig(**small, image_size=[32, 32], id2label={0: "cat"})
    transformers.YolosForObjectDetection(config).save_pretrained(tmp_path / "model")
    transformers.YolosImageProcessor(size={"shortest_edge": 32, "longest_edge": 64}).save_pretrained(tmp_path / "model")
    files = [part for kind in ("json", "csv", "html") for part in (f"--{kind}", tmp_path / f"r.{kind}")]
    options = ["--task", "detection", "--labels", instances(tmp_path), "--models", tmp_path / "model"]
    result = cli("score", *scenes, *options, "--defenses", "none,resize", *files)
    assert result.returncode == 0 and "mAP" in result.stdout, result.stderr
    assert "a drop means little" in result.stderr  # it is untrained
    report = json.loads((tmp_path / "r.json").read_text())
    assert [(row["defense"], row["n"], row["map"] < 0.1) for row in report["results"]] == [
        ("none", 2, True),
        ("resize", 2, True),
    ]
    assert "clean_map" in (tmp_path / "r.csv").read_text() and "attacked mAP" in (tmp_path / "r.html").read_text()


def test_detr_finds_what_coco_has_marked(shared_data, tmp_path):
    from_hub("facebook/detr-resnet-50")
    (tmp_path / "clean").mkdir()
    for path in sorted((shared_data / "coco" / "images").iterdir())[:3]:
        shutil.copy(path, tmp_path / "clean")
    feint.attack(tmp_path / "clean", tmp_path / "out")
    options = {"task": "detection", "labels": shared_data / "coco" / "instances.json", "control": False}
    (row,) = feint.score(tmp_path / "clean", tmp_path / "out", **options)["results"]
    assert row["clean_map"] > max(0.4, row["map"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "detect"}, "did you mean 'detection'"),
        ({"labels": None}, "needs --labels"),
        ({"labels": "clean/a.png"}, "not UTF-8"),
        ({"labels": "list.json"}, "not a COCO instances file"),
        ({"labels": "clean/instances.json"}, "does not list b.png"),
        ({"defenses": "random-pad:1"}, "moves the image"),
        ({"task": "segmentation", "labels": "masks"}, "must exist and mark an object"),
    ],
)
def test_bad_input_is_named_before_a_model_loads(scenes, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.json").write_text("[]")
    instances(scenes[0], ["a"])
    with pytest.raises(feint.FeintError, match=cause):
        feint.score(*scenes, **{"task": "detection", "labels": instances(tmp_path), "models": "no/model", **options})


def test_labels_come_from_similar_patches_nearby():
    torch.manual_seed(0)
    before = torch.nn.functional.normalize(torch.randn(3, 40, 256), dim=2)
    labels = torch.zeros(3, 40, 2)
    labels[:, 2:6, 1] = 1
    labels[..., 0] = 1 - labels[..., 1]
    near, far = (segmentation.propagate(before.roll(shift, 1), [(before, labels)]).argmax(2) for shift in (5, 20))
    assert torch.equal(near[:, 5:], labels.argmax(2)[:, :-5]) and not far[:, 22:26].any()


def test_a_moving_object_is_tracked(tmp_path, monkeypatch):
    for index in range(3):
        mask = np.zeros((56, 112), np.uint8)
        mask[14:42, 14 * index + 14 : 14 * index + 56] = 255
        frames = {"clean": np.dstack([mask, 255 - mask, 0 * mask]), "masks": mask}
        frames["attacked"] = frames["clean"] if index == 0 else frames["clean"][..., [1, 0, 2]]
        for folder, pixels in frames.items():
            (tmp_path / folder / "clip").mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / folder / "clip" / f"{index}.png")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=1, patch_size=14)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "model")
    transformers.BitImageProcessor().save_pretrained(tmp_path / "model")
    monkeypatch.setattr(segmentation, "SHORTER_SIDE", 56)
    options = {"task": "segmentation", "labels": tmp_path / "masks", "models": tmp_path / "model", "eps": 255}
    (row,) = feint.score(tmp_path / "clean", tmp_path / "attacked", **options)["results"]
    assert row["clean_jaccard"] > 0.9 and row["jaccard"] < 0.1


def test_grad_cam_finds_what_decides_the_answer():
    class Redness(TorchModel):
        def run(self, images):
            features = torch.nn.functional.avg_pool2d(images, 8)
            return features.mean((2, 3)), features

    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[:16, 48:, 0], pixels[48:, :8, 2] = 255, 255
    heat = grad_cam(Redness(feint.UserModel("net"), torch.nn.Identity(), Preprocessing((64, 64)), "hub"), pixels)
    assert heat[4, 60] == 1 and heat[60, 4] == 0 and heat[32, 32] == 0


def test_the_page_shows_grad_cam_for_a_cnn(photos, resnet18, tmp_path):
    feint.attack(photos, tmp_path / "out")
    feint.score(photos, tmp_path / "out", models=resnet18, control=False, html=tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count(f"<figcaption>{resnet18} looks") == 8


def test_categories_match_through_all_their_names():
    classes = dict(enumerate(["N/A", "tv", "couch, sofa", "Traffic Light", "airplane", "cat", "bat"]))
    names = ["tvmonitor", "sofa", "traffic_light", "aeroplane", "cat, true cat", "bat/animal", "bat/club"]
    assert match_categories(classes, {name: n for n, name in enumerate(names, 1)}) == {n: n for n in range(1, 6)}
