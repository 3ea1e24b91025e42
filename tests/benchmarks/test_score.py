import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from pictures import load, save
from tiny_models import small_cnn

import feint
from feint.benchmarks.reports import layout
from feint.benchmarks.scoring.rates import difference, wilson
from feint.models.catalog import is_among
from feint.models.torch_model import TorchModel

RED = np.uint8([190, 60, 60])


@pytest.fixture
def painted(colours, tmp_path):
    """Another tool's attack, which paints three blue images and one green image red."""
    folder = shutil.copytree(colours, tmp_path / "painted")
    for name in ("blue/blue0", "blue/blue1", "blue/blue2", "green/green0"):
        save(folder / f"{name}.png", np.broadcast_to(RED, (32, 32, 3)))
    return folder


def test_every_rate_by_hand(colours, painted, colour_model, tmp_path):
    truth = {path.name: ["blue", "green", "red"].index(path.parent.name) for path in colours.glob("*/*")}
    truth["blue0.png"] = 2  # the model gets this one wrong, and it stays an error though the attack mends it
    (tmp_path / "labels.csv").write_text("".join(f"{name},{label}\n" for name, label in truth.items()))
    (tmp_path / "targets.csv").write_text("".join(f"{name},red\n" for name in truth))
    files = {"labels": tmp_path / "labels.csv", "targets": tmp_path / "targets.csv"}
    (row,) = feint.score(colours, painted, models=colour_model, eps=255, **files)["results"]
    expected = {"fooling_rate": 4 / 12, "clean_accuracy": 11 / 12, "error_rate": 4 / 12, "success_rate": 3 / 11}
    expected |= {"target_hit_rate": 8 / 12, "top_class_share": 8 / 12, "top_class_name": "red", "access": "unknown"}
    assert {key: row[key] for key in expected} == pytest.approx(expected)


def test_wilson_interval():
    assert wilson(0.5, 100) == pytest.approx([0.4038, 0.5962], abs=1e-4)
    assert wilson(0, 10) == pytest.approx([0, 0.2775], abs=1e-4)


def test_over_budget_images_are_clipped_and_missing_ones_fail(colours, painted, colour_model):
    (painted / "blue" / "blue0.png").unlink()
    (painted / "blue" / "blue1.png").write_text("damaged")
    save(painted / "red" / "red0.png")
    loose, tight = (feint.score(colours, painted, models=colour_model, eps=eps) for eps in (255, 16))
    assert [loose["results"][0][key] for key in ("n", "fooling_rate", "error_rate")] == [12, 2 / 12, 2 / 12]
    assert tight["results"][0]["fooling_rate"] == 0
    told = " ".join(layout.warnings(tight))
    assert all(name in told for name in ("blue0.png (missing)", "blue1.png (unreadable)", "red0.png", "green0.png"))


def test_distances(colours, colour_model, tmp_path):
    feint.attack(colours, tmp_path / "noise", method="noise", eps=10)
    report = feint.score(colours, tmp_path / "noise", models=colour_model, eps=10)
    attack = report["attacks"][0]
    assert [attack[key] for key in ("linf", "l2", "psnr")] == pytest.approx([10, 10 * 3072**0.5, 20 * np.log10(25.5)])
    assert report["results"][0]["access"] == "black-box" and report["control"][0]["attack"] == "noise control"


def test_the_reference_is_the_defended_clean_answer(colours, colour_model):
    def swap(pixels):
        return pixels[..., ::-1]

    rows = feint.score(colours, colours, models=colour_model, defenses=[swap, "bit-depth:1+noise:255"])["results"]
    assert [row["fooling_rate"] for row in rows] == [0, 0] and rows[0]["clean_accuracy"] == pytest.approx(1 / 3)


def test_runner_up_ignores_the_attacks_most_common_class(colours, colour_model, tmp_path):
    for path in colours.glob("*/*"):
        save(tmp_path / "sink" / path.relative_to(colours), np.maximum(load(path), np.uint8([255, 0, 0])))
    plain, wary = feint.score(colours, tmp_path / "sink", models=colour_model, defenses="none,runner-up", eps=255)[
        "results"
    ]
    assert (plain["error_rate"], wary["error_rate"]) == pytest.approx((8 / 12, 4 / 12))
    assert (wary["ignored_class"], wary["clean_accuracy"]) == (2, pytest.approx(8 / 12))


def test_white_box_cells_go_by_weights_and_are_left_out_of_the_mean(colours, tmp_path):
    source, twin, namesake = (
        feint.UserModel(small_cnn(seed), name, 32) for seed, name in ((0, "a"), (0, "b"), (1, "a"))
    )
    feint.attack(colours, tmp_path / "pgd", method="pgd", models=source)
    report = feint.score(colours, tmp_path / "pgd", models=[twin, namesake])
    assert [row["access"] for row in report["results"]] == ["white-box", "unknown"]
    assert report["means"][0]["models"] == ["a"]


def test_a_model_near_chance_gets_no_success_rate_and_the_others_do(colours, painted, colour_model):
    reversed_classes = replace(colour_model, name="reversed", classes=colour_model.classes[::-1])
    with pytest.raises(feint.FeintError, match="refused for reversed") as raised:
        feint.score(colours, painted, models=[colour_model, reversed_classes], labels=colours)
    assert ["success_rate" in row for row in raised.value.report["results"]] == [True, False]
    assert "only 4 of 12" in " ".join(layout.warnings(raised.value.report))


@pytest.mark.parametrize("name", ["microsoft/resnet-50", "resnet50.a1_in1k@299"])
def test_a_source_is_recognised_under_another_name(name):
    assert is_among(name, feint.load_attack().identity["sources"])


def test_predictions_are_kept_unless_a_users_code_made_them(resnet18, colour_model, photos, tmp_path, monkeypatch):
    counts, original = [], TorchModel.logits
    monkeypatch.setattr(TorchModel, "logits", lambda self, images: counts.append(len(images)) or original(self, images))

    def passes(attack, model=resnet18, **options):
        counts.clear()
        report = feint.score(photos, tmp_path / attack, models=model, **options)
        return sum(counts), report["results"]

    for name in ("default", "fast"):
        feint.attack(photos, tmp_path / name, generator=name)
    first, again = passes("default"), passes("default")
    assert (first[0], again[0], passes("fast")[0]) == (12, 0, 4) and first[1] == again[1]
    assert [passes("fast", defenses=d, control=False)[0] for d in ("runner-up", "jpeg:75", "jpeg", "jpeg:50")] == [
        0,
        8,
        0,
        8,
    ]
    assert [passes("fast", defenses=lambda pixels: pixels, control=False)[0] for _ in range(2)] == [8, 8]
    assert [passes("fast", colour_model)[0] for _ in range(2)] == [12, 12]


def test_a_damaged_cache_costs_only_time(colours, colour_model, tmp_path):
    (tmp_path / "cache" / "feint").mkdir(parents=True)
    (tmp_path / "cache" / "feint" / "predictions.sqlite").write_text("damaged" * 100)
    assert feint.score(colours, colours, models=colour_model)["results"][0]["clean_accuracy"] == 1


def test_the_command_writes_reports_and_spares_other_files(cli, colours, painted, colour_model, tmp_path):
    named = painted.rename(tmp_path / "=[bold]x")
    reports = ["--json", tmp_path / "r.json", "--csv", tmp_path / "r.csv"]
    command = ["score", colours, named, "--models", colour_model.model, "--labels", colours, "--eps", 255]
    result = cli(*command, *reports)
    assert result.returncode == 0, result.stderr
    assert "=[bold]x" in result.stdout and "33.3" in result.stdout and "does not show" in result.stdout
    assert json.loads((tmp_path / "r.json").read_text())["results"][0]["error_rate"] == pytest.approx(1 / 3)
    row = next(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert row["attack"] == "'=[bold]x" and len(row["model_sha256"]) == len(row["clean_sha256"]) == 64
    feint.score(colours, named, models=colour_model, json=tmp_path / "r.json", csv=tmp_path / "r.csv")
    with pytest.raises(feint.FeintError, match="--overwrite"):
        feint.score(colours, named, models=colour_model, csv=colours / "red" / "red0.png")


def test_a_report_never_replaces_the_labels(colours, colour_model, tmp_path):
    with pytest.raises(feint.FeintError, match="also an input"):
        feint.score(
            colours, colours, models=colour_model, labels=tmp_path / "l.csv", csv=tmp_path / "l.csv", overwrite=True
        )


def test_unrelated_folders_are_refused(colours, photos, colour_model):
    with pytest.raises(feint.FeintError, match="has the name of a clean image"):
        feint.score(colours, photos, models=colour_model)


def test_attacks_are_compared_image_by_image():
    def outcomes(*models):
        return [{"fooling_rate": np.array(fooled, bool)} for fooled in models]

    ahead = difference(outcomes([1] * 60 + [0] * 40), outcomes([1] * 50 + [0] * 50))
    apart = difference(outcomes([1] * 60 + [0] * 40), outcomes([0] * 50 + [1] * 50))
    assert ahead["fooling_rate"] == apart["fooling_rate"] == pytest.approx(0.1)
    # Agresti and Min's interval for 10 discordant pairs of 100, all one way.
    assert ahead["fooling_rate_interval"] == pytest.approx([0.0373, 0.1588], abs=1e-4)
    assert apart["fooling_rate_interval"][0] < 0


def test_the_report_holds_the_first_attacks_lead(colours, colour_model, tmp_path):
    feint.attack(colours, tmp_path / "none", eps=0)
    for path in colours.rglob("*.png"):
        save(tmp_path / "clean-swapped" / path.relative_to(colours), np.roll(load(path), 1, 2))
    report = feint.score(colours, [tmp_path / "clean-swapped", tmp_path / "none"], models=colour_model, eps=255)
    (row,) = report["differences"]
    assert (row["attack"], row["over"], row["fooling_rate"]) == ("clean-swapped", "none", 1)


def test_a_report_says_what_it_measured_and_what_is_suspect(colours, colour_model, tmp_path, caplog):
    feint.attack(colours, tmp_path / "out", eps=4)
    first = feint.score(colours, tmp_path / "out", models=colour_model, eps=16)
    assert first["libraries"]["numpy"] == np.__version__ and first["results"][0]["n_correct"] == 12
    assert "was made at eps 4; leave out --eps" in caplog.text
    second = feint.score(tmp_path / "out", colours, models=colour_model)
    assert second["images"]["sha256"] != first["images"]["sha256"] and "the clean folder comes first" in caplog.text


def test_eps_comes_from_each_images_stamp(colours, colour_model, tmp_path, caplog):
    feint.attack(colours, tmp_path / "low", method="noise", eps=4)
    for shard, eps in (("1/2", 8), ("2/2", 90)):
        feint.attack(colours, tmp_path / "mixed", method="noise", eps=eps, shard=shard)
    seen = []
    spy = lambda pixels: seen.append(pixels) or pixels  # noqa: E731
    report = feint.score(colours, tmp_path / "mixed", models=colour_model, defenses=spy)
    assert (report["attacks"][0]["eps"], report["attacks"][0]["over_budget"], caplog.text.count("WARN")) == (
        [8, 90],
        {},
        0,
    )
    assert np.array_equal(seen[12:24], seen[24:])  # the control is the same noise, at the same budgets
    report = feint.score(colours, [tmp_path / "low", tmp_path / "mixed"], models=colour_model)
    assert [row["attack"] for row in report["control"]] == ["noise control for low", "noise control for mixed"]
    assert [table.title.split(", ")[1][:11] for table in layout.tables(report)][:2] == ["eps 4 (L∞ 4", "eps 8 to 90"]


def test_a_report_that_cannot_be_written_loses_nothing_else(colours, colour_model, tmp_path):
    def block(done, total, note):
        (tmp_path / "r.json").mkdir(exist_ok=True)

    with pytest.raises(feint.FeintError, match=r"cannot write .*r\.json") as raised:
        feint.score(
            colours, colours, models=colour_model, json=tmp_path / "r.json", csv=tmp_path / "r.csv", progress=block
        )
    assert raised.value.report["results"][0]["n"] == 12 and (tmp_path / "r.csv").is_file()


def test_folders_of_one_name_are_told_apart_without_their_whole_paths(photos, tmp_path, colour_model):
    folders = [tmp_path / name / "out" for name in "ab"]
    for folder in folders:
        feint.attack(photos, folder, method="noise")
    assert [each["name"] for each in feint.score(photos, folders, models=colour_model)["attacks"]] == ["a/out", "b/out"]
