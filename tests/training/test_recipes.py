import pytest

import feint
from feint.defenses.purifier import SHIPPED
from feint.models.catalog import ATN_MODELS, HELD_OUT
from feint.models.network_file import NetworkFile
from feint.submission.generator import Generator
from feint.training.recipes.reading import check_recipe, load_recipe


@pytest.mark.parametrize("name", [*feint.available("generators"), "purifier"])
def test_shipped_weights_come_from_the_bundled_recipe(name):
    network = NetworkFile(SHIPPED) if name == "purifier" else Generator(name).network
    cards = [*network.card.get("lineage", ()), network.card]
    for card, recipe in zip(cards, [name, "purifier-pool"] if name == "purifier" else [name], strict=True):
        trained, bundled = check_recipe(card["recipe"], name), load_recipe(recipe)
        left_out = {"validation": True, "ensemble": {"size"}} | ({"network": True} if "lineage" in card else {})
        assert trained.model_dump(exclude=left_out) == bundled.model_dump(exclude=left_out)
        assert card["steps"] == bundled.steps
    assert not set(network.card["sources"]) & set(HELD_OUT)
    assert network.path.stat().st_size <= (25 if name == "targeted" else 5) * 10**6


@pytest.mark.parametrize("name", feint.available("recipes"))
def test_every_bundled_recipe_loads(name):
    assert load_recipe(name, ["steps=7", "batch_size=2"]).steps == 7


@pytest.mark.parametrize(("name", "loss"), [("p-atn-caad", "prediction"), ("f-atn-caad", "feature")])
def test_the_competition_entries_are_the_papers(name, loss):
    recipe = load_recipe(name)
    weights = {source.name: source.weight for source in recipe.ensemble.models}
    assert set(weights) == set(ATN_MODELS) - {"inception_v3.tv_in1k"} and len(weights) == 10
    assert {model: w for model, w in weights.items() if w != 1} == {"polynet.in1k": 0.5, "inception_v3.ens3_adv": 0.5}
    assert (recipe.ensemble.gamma, recipe.enhance.noise.beta, recipe.ensemble.take_turns) == (-0.9, 6, False)
    assert list(recipe.table()["losses"]) == [loss]


def test_overrides_reach_tables_and_lists():
    recipe = load_recipe(
        "p-atn", ["steps=3", "eps = 8", "ensemble.models.1.name=a.b", "enhance.blur={}", "ensemble.gamma=false"]
    )
    assert (recipe.steps, recipe.eps, recipe.ensemble.models[1].name) == (3, [8], "a.b")
    assert recipe.enhance.blur and recipe.enhance.noise.beta == 6 and recipe.ensemble.gamma is None


def test_a_file_lists_only_what_differs_from_its_base(tmp_path):
    (tmp_path / "r.toml").write_bytes(b'\xef\xbb\xbfbase = "default"\r\n[losses.sink]\r\nlabel = 5\r\n')
    assert load_recipe(tmp_path / "r.toml") == load_recipe("default", ["losses.sink.label=5", "ensemble.size=299"])


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("stpes=3", "did you mean 'steps'"),
        ("losses.sink.lable=3", "losses.sink: unknown key 'lable'; did you mean 'label'"),
        ("steps=0", "steps: Input should be greater than 0"),
        ("eps=0.06", "did you mean 15"),
        ("losses={}", "no loss has any weight"),
        ("ensemble.models.9.weight=1", "no such place"),
        ("steps", "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(override, cause):
    with pytest.raises(feint.FeintError, match=cause):
        load_recipe("default", [override])


def test_a_recipe_cannot_run_code(photos, tmp_path):
    (tmp_path / "net.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(feint.FeintError, match="runs no code"):
        feint.train("p-atn", photos, tmp_path / "run", settings=[f"ensemble.models.0.name={tmp_path}/net.py:build"])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("recipe", "key"), [("targeted", "eps"), ("apr-rotation", "adversary.eps")])
def test_a_fraction_of_eps_is_refused_in_every_kind_of_recipe(recipe, key):
    with pytest.raises(feint.FeintError, match="did you mean 16"):
        load_recipe(recipe, [f"{key}=0.0627"])
