import json
import shutil
from dataclasses import replace

import pytest
import safetensors.torch
import timm
import torch
from pictures import linf, load
from tiny_models import small_cnn

import feint
from feint.benchmarks.papers import apr, apr_pictures, atn, experiment_cache, results
from feint.models.autoencoder import Autoencoder
from feint.submission.generator import Generator
from feint.training.apr import surfaces, surrogates

VICTIM = feint.UserModel(small_cnn(), "victim", 32)


@pytest.fixture
def stand_in(tmp_path):
    """An untrained timm model, in place of the downloads."""
    torch.manual_seed(0)
    safetensors.torch.save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "test_resnet.x.safetensors")
    return str(tmp_path / "test_resnet.x.safetensors")


@pytest.fixture
def data(colours, tmp_path):
    for name in ("photos", "paintings", "cartoons", "fewshot", "nips17/images"):
        shutil.copytree(colours, tmp_path / "data" / name)
    rows = [f"{path.name},{path.parent.name}\n" for path in colours.glob("*/*")]
    (tmp_path / "data" / "nips17" / "dev_dataset.csv").write_text("".join(rows))
    return tmp_path / "data"


@pytest.fixture
def untrained(monkeypatch):
    """Skips the generators' training, and notes what was asked for."""
    asked = []

    def generator(cache, name, size, *variant):
        asked.append(cache.recipe(name, size, *variant))
        return Generator("fast")

    monkeypatch.setattr(experiment_cache.ExperimentCache, "generator", generator)
    return asked


def test_the_atn_tables_train_the_papers_variants(data, colour_model, untrained, tmp_path, monkeypatch):
    source = replace(colour_model, name="source")
    monkeypatch.setattr(atn, "SOURCE", source)
    monkeypatch.setattr(atn, "SOURCES", [source])
    monkeypatch.setattr(experiment_cache.ExperimentCache, "train", lambda *_: "filter")
    options = {"models": colour_model, "limit": 3, "settings": "steps=7"}
    tables = [feint.reproduce(f"atn-table-{n}", data, tmp_path / "out", **options)[0]["tables"][0] for n in "1234"]
    assert [len(table["rows"]) - 1 for table in tables] == [10, 8, 8, 5]
    assert tables[0]["rows"][-2][0] == "P-ATN" and tables[0]["rows"][-2][-3:] == ["97", "97", "90"]
    variants = [(*recipe.table()["losses"], *recipe.table()["enhance"]) for recipe in untrained]
    assert variants[:5] == [
        ("probability",),
        ("feature",),
        ("feature", "noise"),
        ("prediction",),
        ("prediction", "noise"),
    ]
    assert [recipe.enhance.filter.train for recipe in untrained[8:10]] == [False, True]
    assert {recipe.steps for recipe in untrained} == {7, 28}


def test_figure_2_trains_what_is_missing_and_then_reuses_it(data, stand_in, tmp_path, monkeypatch):
    for name, value in {"SOURCE": stand_in, "TRAINED_EPS": (16,), "SWEPT_EPS": (4, 16)}.items():
        monkeypatch.setattr(atn, name, value)
    settings = ["steps=2", "network.widths=[4, 8]", "network.blocks=[0, 0]", f"ensemble.models.0.name={stand_in}"]
    options = {"settings": settings, "models": VICTIM, "limit": 2}
    (first,) = feint.reproduce("atn-figure-2", data, tmp_path / "out", **options)
    assert [row[1] for row in first["tables"][0]["rows"][1:]] == ["P-ATN", "MI-FGSM", "sign noise"] * 2
    assert [cell[3] for cell in first["scores"][0]["cells"][:2]] == ["white-box", "black-box"]
    assert json.loads((tmp_path / "out" / "atn-figure-2.json").read_text())["tables"] == first["tables"]
    assert load(tmp_path / "out" / "atn-figure-2.png").ndim == 3

    made = {
        path: path.stat().st_mtime_ns for part in ("runs", "attacks") for path in (tmp_path / "out" / part).rglob("*")
    }
    monkeypatch.setattr(experiment_cache, "start", None)
    assert feint.reproduce("atn-figure-2", data, tmp_path / "out", **options) == [first]
    assert made == {path: path.stat().st_mtime_ns for path in made}


@pytest.fixture
def options(colour_model, monkeypatch):
    monkeypatch.setattr(apr, "REDUCED", replace(apr.REDUCED, attack_steps=3))
    monkeypatch.setattr(surrogates, "SMALLEST_SIDE", 16)
    settings = ["steps=1", "surrogate.side=8", "surrogate.width=4", "surrogate.blocks=0", "adversary.eps=3"]
    return {"settings": settings, "models": colour_model}


def test_settings_change_every_recipe_but_not_what_is_compared(data, options, untrained, tmp_path):
    (ablations,) = feint.reproduce("apr-ablations", data, tmp_path / "out", limit=5, **options)
    recipes = [run["recipe"] for run in ablations["runs"].values()]
    assert {recipe["steps"] for recipe in recipes} == {1, 3}
    assert {recipe.get("adversary", {}).get("eps") for recipe in recipes} == {None, 3, 4, 8}
    assert "APR, 3 steps" in [row[0] for row in ablations["tables"][0]["rows"]]
    (domains,) = feint.reproduce("apr-cross-domain", data, tmp_path / "out", limit=1, **options)
    assert len(domains["tables"][0]["rows"]) == 3 + 12 + 2
    feint.reproduce("apr-generator", data, tmp_path / "out", limit=1, **options)
    assert untrained[0].steps == 1 and untrained[0].ensemble.models[0].name.startswith(f"apr:{tmp_path}")


def test_the_few_shot_table_and_pictures(data, options, stand_in, tmp_path, monkeypatch):
    monkeypatch.setattr(apr_pictures, "WATCHED", stand_in)
    (found,) = feint.reproduce("apr-few-shot", data, tmp_path / "out", **options)
    rows = {row[0]: row[1:] for row in found["tables"][0]["rows"]}
    assert len(found["runs"]) == 7 and rows["none"][0] == "100.0" and rows["jigsaw, APR"][-1] == "24.8"
    feint.reproduce("apr-pictures", data, tmp_path / "out", **options)
    assert len([*(tmp_path / "out").glob("apr-*.png"), *(tmp_path / "out").glob("apr-*.jpg")]) == 4


def test_a_clipped_generator_keeps_its_pattern(photos):
    generator, clean = Generator("p-atn"), load(photos / "coffee.png")
    whole, clipped = generator(clean, 16).astype(int) - clean, atn.Clipped(generator)(clean, 4)
    assert linf(clipped, clean) == 4 and (clipped.astype(int) - clean == whole.clip(-4, 4)).all()


def test_a_landscapes_directions_are_as_long_as_each_filter():
    network = Autoencoder(width=2, blocks=0, side=8)
    direction = surfaces.filter_normalised(network, torch.manual_seed(0))
    for name, filters in (("encoder.3.weight", 0), ("decoder.0.weight", 1)):
        ours, theirs = (
            t.transpose(0, filters).flatten(1).norm(dim=1) for t in (direction[name], network.get_parameter(name))
        )
        torch.testing.assert_close(ours, theirs)
    assert "encoder.1.weight" not in direction


def test_names_stay_text_in_a_table():
    assert results.markdown([["a|b"], ["<i>[x](y)"]]).splitlines()[::2] == [r"| a\|b |", r"| \<i>\[x](y) |"]


@pytest.mark.parametrize(
    ("experiment", "out", "options", "cause"),
    [
        ("atn-table1", "new", {}, "did you mean 'atn-table-1'"),
        ("atn", "new", {"scale": "ful"}, "did you mean 'full'"),
        ("apr-detection", "new", {}, "coco/images does not exist; it should hold COCO"),
        ("atn", "data", {}, "did not make it"),
        ("atn", "new", {"models": "polynet.in1k"}, "FEINT_WEIGHTS"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(data, tmp_path, experiment, out, options, cause):
    with pytest.raises(feint.FeintError, match=cause):
        feint.reproduce(experiment, data, tmp_path / out, **options)
    assert not (tmp_path / "new").exists() and not (data / "runs").exists()
