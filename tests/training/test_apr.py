import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pictures import contents, linf, load, random_pixels
from PIL import Image

import feint
from feint.attacks.gradient import apr as attack
from feint.models.autoencoder import Autoencoder, squared_error
from feint.training.apr import groups
from feint.training.apr.recipe import SurrogateSettings
from feint.training.apr.surrogates import StoredSurrogates, open_surrogate
from feint.training.apr.trainer import SurrogateTrainer, transform
from feint.training.engine import loop
from feint.training.engine.checkpoint import Checkpoint
from feint.training.engine.dataset import ImageDataset
from feint.training.recipes.reading import load_recipe

CPU = torch.device("cpu")
TINY = ["batch_size=4", "surrogate.side=16", "surrogate.width=8", "surrogate.blocks=1", "surrogate.decoders=2"]
MODES = ["rotation", "jigsaw", "prototypical", "naive"]


def train(images, run, *settings, mode="rotation", steps=2, **options):
    feint.train(f"apr-{mode}", images, run, settings=[*TINY, f"steps={steps}", *settings], device="cpu", **options)
    return run


@pytest.fixture(scope="module", autouse=True)
def small_attacks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("feint.training.apr.surrogates.SMALLEST_SIDE", 32)
        yield


@pytest.fixture(scope="module")
def surrogate(photos, tmp_path_factory):
    return train(photos, tmp_path_factory.mktemp("surrogate"), "optimizer.learning_rate=0.01", steps=40)


@pytest.mark.parametrize(("mode", "count"), [("rotation", 4_291_715), ("prototypical", 9_896_060)])
def test_the_networks_are_of_the_authors_size(mode, count):
    assert sum(weight.numel() for weight in SurrogateSettings(mode=mode).build(2).parameters()) == count


@pytest.mark.parametrize(
    ("mode", "arrangements"),
    [
        ("rotation", {(0, 1, 2, 3), (1, 3, 0, 2), (3, 2, 1, 0), (2, 0, 3, 1)}),
        ("jigsaw", {(0, 1, 2, 3), (1, 0, 3, 2), (2, 3, 0, 1), (3, 2, 1, 0)}),
        ("naive", {(0, 1, 2, 3)}),
    ],
)
def test_each_image_draws_its_own_transform(mode, arrangements):
    torch.manual_seed(0)
    tiles = torch.arange(4.0).view(1, 1, 2, 2).expand(64, 1, 2, 2)
    assert {tuple(image.flatten().tolist()) for image in transform(tiles, mode)} == arrangements


class Doubler(Autoencoder):
    """Restores x as w·x, with features 3w·x."""

    def __init__(self):
        super().__init__(width=1, blocks=0, side=8)
        self.gain = torch.nn.Parameter(torch.tensor(2.0))

    def forward(self, images):
        return self.gain * images[:, None], 3 * self.gain * images


@pytest.mark.parametrize("steps", [1, 4])
def test_algorithm_1_worked_out_by_hand(photos, steps):
    recipe = load_recipe("apr-naive", [*TINY, f"adversary={{eps=51, steps={steps}, feature_weight=0.5}}"])
    trainer = SurrogateTrainer(recipe, ImageDataset(photos, CPU), torch.float32)
    trainer.network = Doubler()
    losses = trainer.backpropagate(0, torch.full((1, 2, 2, 3), 102, dtype=torch.uint8), range(1))
    # x = 0.4, and the attack raises it to 0.6, since 2x is already too bright.
    wanted = {"clean": (0.8 - 0.4) ** 2, "adversarial": (1.2 - 0.4) ** 2, "feature": (6 * 0.2) ** 2}
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(wanted, rel=1e-4)
    # Neither feature is detached: d/dw of (0.4w − 0.4)² + (0.6w − 0.4)² + 0.5 (0.6w)².
    assert trainer.network.gain.grad.item() == pytest.approx(0.32 + 0.96 + 0.72, rel=1e-4)


def test_the_inner_step_leaves_the_batch_statistics_alone(photos):
    recipe = load_recipe("apr-rotation", TINY)
    trainer, images = (
        SurrogateTrainer(recipe, ImageDataset(photos, CPU), torch.float32),
        torch.rand(2, 3, 16, 16),
    )
    before = [buffer.clone() for buffer in trainer.network.buffers()]
    change = trainer.adversarial(images, images[:, None], recipe.adversary) - images
    assert all(map(torch.equal, before, trainer.network.buffers())) and trainer.network.training
    assert 255 * change.abs().max() == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize("adversary", ["{}", "false"])
@pytest.mark.parametrize("mode", MODES)
def test_every_mode_learns_and_attacks(colours, tmp_path, mode, adversary):
    shutil.rmtree(colours / "red")
    run = train(colours, tmp_path / "run", f"adversary={adversary}", "validation.every=5", mode=mode, steps=15)
    first, *_, last = (json.loads(line)["losses"] for line in (run / "metrics.jsonl").read_text().splitlines())
    assert last["clean"] < first["clean"] and ("feature" in last) == (adversary == "{}")
    feint.attack(colours, tmp_path / "out", method="apr", surrogate=run, steps=6, eps=25)
    assert linf(load(tmp_path / "out" / "blue" / "blue0.png"), load(colours / "blue" / "blue0.png")) == 25


def test_each_stage_raises_its_objective(surrogate, photos):
    network = open_surrogate(surrogate)[0]
    clean = torch.tensor(load(photos / "coffee.png")[::19, ::19]).permute(2, 0, 1)[None] / 255
    error = attack.reconstruction(network, clean, [None])
    guide = attack.stage(error, clean, 25, 20)
    assert error(guide) > 1.2 * error(clean)
    projection = attack.along(network, clean, guide)
    assert projection(attack.perturb(network, clean, [None], 25, 30)) > projection(guide) > projection(clean)


def test_each_decoder_gets_another_pair_of_prototypes_and_the_input_is_mirrored(colours, tmp_path):
    settings = ["surrogate.group=8", "surrogate.decoders=12"]
    run = train(colours, tmp_path / "run", *settings, mode="prototypical", steps=1)
    first, second = open_surrogate(run / "group-0001")[0].prototypes.flatten(2).tolist()
    assert len({*map(tuple, first[:4])}) == len({*map(tuple, second[:4])}) == 4
    assert len({(*ours, *theirs) for ours, theirs in zip(first, second, strict=True)}) == 12
    images = torch.rand(4, 3, 8, 8)
    assert torch.equal(transform(images, "prototypical"), images.flip(3))


def test_the_shipped_surrogate_needs_no_training(photos, resnet18, monkeypatch):
    monkeypatch.setattr("feint.training.apr.surrogates.SMALLEST_SIDE", 224)
    clean = [load(path) for path in sorted(photos.iterdir())]
    attacked = feint.attack(clean, method="apr", eps=25, steps=12)
    (row,) = feint.score(clean, attacked, models=resnet18, control=False)["results"]
    assert row["fooling_rate"] >= 0.5 and row["access"] != "white-box"


def test_the_prototypical_attack_leaves_the_images_class(colours, tmp_path):
    run = train(colours, tmp_path / "run", "surrogate.group=false", "batch_size=6", mode="prototypical", steps=60)
    network, red = open_surrogate(run)[0], load(colours / "red" / "red0.png")
    assert StoredSurrogates(run, CPU, torch.float32).home(red) == (0, 2)
    clean = torch.tensor(red[::2, ::2]).permute(2, 0, 1)[None] / 255
    assert network.prototypes.mean((1, 3, 4)).argmax(1).tolist() == [2, 1, 0]  # blue, green and red
    errors = [
        squared_error(network(x)[0], network.prototypes[2:])
        for x in (clean, attack.perturb(network, clean, [2], 60, 15))
    ]
    assert errors[1] > errors[0]


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([0, 1, 25, 255]))
def test_any_size_stays_within_the_budget(surrogate, height, width, eps):
    pixels = random_pixels(height, width)
    result = feint.attack(pixels, method="apr", surrogate=surrogate, steps=3, eps=eps)
    assert result.shape == pixels.shape and linf(result, pixels) <= eps


def test_an_image_is_attacked_alike_alone_and_in_a_batch(surrogate, photos):
    method = feint.load_attack("apr", surrogate=surrogate, steps=6, precision="float32")
    images = [load(path) for path in sorted(photos.iterdir())]
    together, alone = feint.attack(images, method=method), [feint.attack(one, method=method) for one in images]
    assert np.mean(np.array(together) == np.array(alone)) > 0.99


def test_a_larger_folder_gets_a_surrogate_for_each_group_and_resumes(colours, tmp_path, monkeypatch):
    def interrupt(done, total, note):
        if note.endswith("group 2"):
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SECONDS_A_CHECKPOINT", 0)
    whole, cut = train(colours, tmp_path / "whole", "surrogate.group=4"), tmp_path / "cut"
    with pytest.raises(KeyboardInterrupt):
        train(colours, cut, "surrogate.group=4", progress=interrupt)
    with pytest.raises(feint.FeintError, match="lacks group-0003"):
        feint.load_attack("apr", surrogate=cut)
    before = contents(cut)
    for settings, resume, cause in [
        ("group=4", False, "--resume"),
        ("group=6", True, "3 groups"),
        ("group=20", True, "another"),
    ]:
        with pytest.raises(feint.FeintError, match=cause):
            train(colours, cut, f"surrogate.{settings}", resume=resume)
    assert contents(cut) == before
    train(colours, cut, "surrogate.group=4", resume=True)
    surrogates = [StoredSurrogates(run, CPU, torch.float32) for run in (whole, cut)]
    assert surrogates[0].digest == surrogates[1].digest
    assert [surrogates[0].home(load(colours / name / f"{name}1.png"))[0] for name in ("blue", "green", "red")] == [
        0,
        1,
        2,
    ]


@given(st.lists(st.integers(1, 30), min_size=2, max_size=6), st.integers(2, 20))
def test_groups_cover_every_image(counts, size):
    classes = [[f"{label}/{index}" for index in range(count)] for label, count in enumerate(counts)]
    names = [name for members in classes for name in members]
    plain, paired = groups.in_groups(names, size), groups.in_pairs_of_classes(classes, size)
    assert [name for group in plain for name in group] == names and all(2 <= len(group) <= size + 1 for group in plain)
    assert {name for group in paired for name in group} == set(names)
    assert all(len(groups.by_class(group)) == 2 and len(group) <= size for group in paired)


def test_a_generator_learns_from_a_surrogate_alone_and_packs(surrogate, photos, tmp_path):
    settings = ["steps=40", "batch_size=2", "network.widths=[4, 8]", "network.blocks=[0, 1]", "optimizer.warmup=0"]
    feint.train("apr-generator", photos, tmp_path / "run", settings=settings, models=f"apr:{surrogate}")
    first, last = (json.loads(line)["loss"] for line in (tmp_path / "run" / "metrics.jsonl").read_text().splitlines())
    assert last < first
    feint.export(tmp_path / "run", tmp_path / "g.onnx")
    feint.pack(tmp_path / "a.zip", generator=tmp_path / "g.onnx")
    assert feint.load_attack(generator=tmp_path / "g.onnx").card["sources"] == [f"apr:{surrogate.name}"]
    assert str(surrogate).encode() not in (tmp_path / "g.onnx").read_bytes()
    with pytest.raises(feint.FeintError, match="holds a generator, not an APR surrogate"):
        feint.load_attack("apr", surrogate=tmp_path / "run")


def test_bad_input_is_named(surrogate, photos, tmp_path):
    (tmp_path / "one").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "one" / "a.png")
    (tmp_path / "one" / "b.png").write_text("damaged")
    attempts = {
        "at least two images": lambda: train(tmp_path / "one", tmp_path / "run"),
        "two or more classes": lambda: train(photos, tmp_path / "run", mode="prototypical"),
        "needs both classes": lambda: train(photos, tmp_path / "run", "micro_batches=4", mode="prototypical"),
        "must be a multiple of 3": lambda: train(photos, tmp_path / "run", "micro_batches=3", "surrogate.group=2"),
        "takes no --models": lambda: train(photos, tmp_path / "run", models="resnet18.a1_in1k"),
        "multiple of 4": lambda: train(photos, tmp_path / "run", "surrogate.side=30"),
        "at least 3 steps": lambda: feint.load_attack("apr", surrogate=surrogate, steps=2),
        "not a run folder": lambda: feint.load_attack("apr", surrogate=photos),
        "needs no export": lambda: feint.export(surrogate, tmp_path / "a.onnx"),
    }
    for cause, attempt in attempts.items():
        with pytest.raises(feint.FeintError, match=cause):
            attempt()
    assert not (tmp_path / "run").exists() and Checkpoint.load(surrogate).step == 40
