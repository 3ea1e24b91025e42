import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from paths import STORED
from pictures import contents, linf, load, random_pixels
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny_models import small_cnn

import feint
from feint.training.engine import dataset, loop
from feint.training.engine.checkpoint import Checkpoint
from feint.training.engine.dataset import ImageDataset

TINY = ["batch_size=2", "network.widths=[4, 8]", "network.blocks=[0, 1]", "optimizer.warmup=0"]
MODEL = feint.UserModel(small_cnn(), "cnn", 32)


def train(photos, run, *settings, recipe="f-atn", steps=4, **options):
    feint.train(recipe, photos, run, settings=[*TINY, f"steps={steps}", *settings], models=MODEL, **options)


def log_of(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train(photos, folder, "optimizer.learning_rate=0.02", steps=40)
    return folder


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "generator.onnx"
    feint.export(run, path)
    return path


def test_the_loss_falls(run):
    first, second = log_of(run)
    assert (first["step"], second["step"]) == (20, 40) and second["losses"]["cnn"] < first["losses"]["cnn"]


def test_an_interrupted_run_resumes_to_the_same_weights(photos, tmp_path, monkeypatch):
    def interrupt(done, total, note):
        if done == 2 and note.startswith("training"):
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SECONDS_A_CHECKPOINT", 0)
    train(photos, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(photos, tmp_path / "cut", progress=interrupt)
    assert Checkpoint.load(tmp_path / "cut").step == 2
    with (tmp_path / "cut" / "metrics.jsonl").open("a") as log:
        log.write('{"step": 3}\n{"ste')
    train(photos, tmp_path / "cut", resume=True)
    for name in ("checkpoint.safetensors", "metrics.jsonl"):
        assert (tmp_path / "cut" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_a_run_is_never_overwritten_or_resumed_with_other_inputs(run, photos, colours):
    before = contents(run)
    with pytest.raises(feint.FeintError, match="--resume"):
        train(photos, run)
    with pytest.raises(feint.FeintError, match=r"optimizer\.learning_rate is 0\.02"):
        train(photos, run, resume=True)
    with pytest.raises(feint.FeintError, match="other photos"):
        train(colours, run, "optimizer.learning_rate=0.02", steps=50, resume=True)
    with pytest.raises(feint.FeintError, match="not a run folder"):
        train(photos, colours)
    assert contents(run) == before


def test_divergence_keeps_the_last_good_checkpoint(photos, tmp_path):
    with pytest.raises(feint.FeintError, match="diverged"):
        train(photos, tmp_path / "run", "optimizer.learning_rate=1e30")
    assert all(tensor.isfinite().all() for tensor in Checkpoint.load(tmp_path / "run").parts["network"].values())


def test_streamed_and_cached_photos_agree(photos, monkeypatch):
    cached, streamed = ImageDataset(photos, torch.device("cpu")), ImageDataset(photos, torch.device("cpu"))
    cached.prepare()
    monkeypatch.setattr(dataset, "CACHE_LIMIT", 0)
    assert set(streamed.prepare()) == {"count", "listing"} and streamed.cache is None
    assert torch.equal(*(torch.cat([*each.batches(range(3), 3, 0)]) for each in (cached, streamed)))


@pytest.mark.parametrize("limit", [0, 100], ids=["streamed", "cached"])
def test_a_damaged_photo_is_named_once_and_skipped(photos, tmp_path, monkeypatch, caplog, limit):
    shutil.copytree(photos, tmp_path / "photos")
    (tmp_path / "photos" / "bad.jpg").write_text("no")
    monkeypatch.setattr(dataset, "CACHE_LIMIT", limit)
    found = ImageDataset(tmp_path / "photos", torch.device("cpu"))
    found.prepare()
    assert ("bad.jpg" in caplog.text) == bool(limit)  # a large folder is not read in advance
    images = next(found.batches(range(1), 15, 0))
    assert len(images.flatten(1)[:, ::997].unique(dim=0)) == 4 and caplog.text.count("bad.jpg") == 1


def test_a_large_folder_resumes_a_run_that_hashed_its_contents(photos, tmp_path, monkeypatch):
    train(photos, tmp_path / "run", steps=1)
    monkeypatch.setattr(dataset, "CACHE_LIMIT", 0)
    train(photos, tmp_path / "run", steps=2, resume=True)
    assert Checkpoint.load(tmp_path / "run").step == 2


def test_photos_kept_out_are_never_trained_on(colours):
    found = ImageDataset(colours, torch.device("cpu"))
    found.prepare()
    kept = found.keep_out(3)
    served = next(found.batches(range(1), 27, 0))
    assert len(kept) == 3 and len(found) == 9
    assert not any(torch.equal(image, other) for image in kept for other in served)


def test_tensorboard_shows_losses_fooling_and_pictures(colours, tmp_path):
    train(colours, tmp_path / "run", "validation.every=2")
    board = EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload()
    rows = log_of(tmp_path / "run")
    assert [event.value for event in board.Scalars("loss/cnn")] == pytest.approx([row["loss"] for row in rows])
    assert [(e.step, e.value) for e in board.Scalars("fooled/cnn")] == [(r["step"], r["fooled"]["cnn"]) for r in rows]
    assert [(image.step, image.width) for image in board.Images("samples")] == [(2, 3 * 299), (4, 3 * 299)]


@pytest.fixture(scope="module")
def filter_run(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("filter")
    other = feint.UserModel(small_cnn(1), "other", 32)
    feint.train("filter", photos, folder, settings=[*TINY, "steps=3"], models=other)
    return folder


@pytest.mark.parametrize("recipe", ["p-atn-single-filter", "p-atn-single-training-filter"])
def test_only_the_training_filter_changes_and_its_sources_count_as_seen(photos, filter_run, tmp_path, recipe):
    train(photos, tmp_path / "run", f"enhance.filter.run={filter_run}", recipe=recipe)
    before, run = Checkpoint.load(filter_run).parts["network"], Checkpoint.load(tmp_path / "run")
    changed = any(not torch.equal(tensor, run.parts["filter"][key]) for key, tensor in before.items())
    assert changed == ("training" in recipe) and run.provenance["sources"] == ["cnn", "other"]


def test_a_generator_is_no_filter(photos, run, tmp_path):
    with pytest.raises(feint.FeintError, match="is no filter"):
        train(photos, tmp_path / "new", f"enhance.filter.run={run}", recipe="p-atn-single-filter")


@pytest.mark.parametrize("batch", [1, 3])
def test_export_matches_pytorch(run, exported, batch):
    images = np.stack([random_pixels(299, 299, seed) for seed in range(batch)])
    eps = np.float32([16, 4, 32][:batch])
    (direction,) = onnxruntime.InferenceSession(exported).run(None, {"image": images, "eps": eps})
    with torch.no_grad():
        network = Checkpoint.load(run).load_network()
        expected = network(torch.from_numpy(images).permute(0, 3, 1, 2) / 255, torch.from_numpy(eps))
    assert 16 * np.abs(direction - expected.permute(0, 2, 3, 1).numpy()).max() < 0.5


def test_export_is_versioned_usable_and_holds_no_paths(exported, photos):
    model = onnx.load(exported)
    assert (model.ir_version, [opset.version for opset in model.opset_import]) == (8, [18])
    assert b".py" not in exported.read_bytes()
    assert feint.load_attack(generator=exported).card["photos"]["count"] == 4
    pixels = load(photos / "coffee.png")[:101, :77]
    assert 0 < linf(feint.attack(pixels, generator=exported), pixels) <= 16


def test_export_spares_other_files_and_names_a_damaged_run(run, tmp_path):
    (tmp_path / "checkpoint.safetensors").write_text("mine")
    (tmp_path / "mine.onnx").write_text("mine")
    with pytest.raises(feint.FeintError, match="--overwrite"):
        feint.export(run, tmp_path / "mine.onnx")
    with pytest.raises(feint.FeintError, match="damaged"):
        feint.export(tmp_path, tmp_path / "a.onnx")


def test_a_format_1_checkpoint_gives_the_same_network():
    folder = STORED / "format-1"
    images = torch.linspace(0.4, 0.6, 3 * 299 * 299).view(1, 3, 299, 299)
    with torch.no_grad():
        direction = Checkpoint.load(folder).load_network()(images, torch.tensor([8.0]))
    expected = json.loads((folder / "pixel.json").read_text())
    assert direction[0, :, 150, 150].tolist() == pytest.approx(expected, abs=1e-3)


def test_a_run_from_before_validation_kept_no_photos_out():
    assert Checkpoint.load(STORED / "format-1").recipe.validation.photos == 0


def test_a_purifier_trains_and_is_not_taken_for_a_generator(photos, tmp_path):
    train(photos, tmp_path / "run", recipe="purifier", steps=2)
    feint.export(tmp_path / "run", tmp_path / "p.onnx")
    labels = feint.defend(photos, tmp_path / "r.csv", models=MODEL, defenses=f"purifier:{tmp_path / 'p.onnx'}")
    assert len(labels) == 4
    with pytest.raises(feint.FeintError, match="is a purifier, not a generator"):
        feint.load_attack(generator=tmp_path / "p.onnx")


def test_the_default_losses_train_against_a_hub_model(cli, resnet18, photos, tmp_path):
    changes = [
        part for setting in [*TINY, "steps=2", 'ensemble.models.0.layers=["layer2"]'] for part in ("--set", setting)
    ]
    result = cli("train", "default", "--images", photos, "--out", tmp_path / "run", "--models", resnet18, *changes)
    assert result.returncode == 0, result.stderr
    assert list(log_of(tmp_path / "run")[0]["losses"]) == [resnet18]


def test_an_int8_export_stays_close_and_cannot_overflow(run, exported, photos, tmp_path):
    feint.export(run, tmp_path / "int8.onnx", int8=True)
    pixels = load(photos / "coffee.png")
    results = [feint.attack(pixels, generator=file).astype(int) for file in (exported, tmp_path / "int8.onnx")]
    assert 0 < np.abs(results[0] - results[1]).mean() < 1
    tensors = map(onnx.numpy_helper.to_array, onnx.load(tmp_path / "int8.onnx").graph.initializer)
    kernels = [np.abs(each.astype(int)).max() for each in tensors if each.dtype == np.int8 and each.ndim == 4]
    assert len(kernels) > 4 and 2 * 255 * max(kernels) < 2**15  # AVX2 adds pairs of products in 16 bits


def darker(clean, adversarial):
    return adversarial.images.mean((1, 2, 3)) - 100  # far below gamma


def test_a_users_loss_trains_and_is_never_loaded_by_a_recipe(photos, tmp_path):
    settings = [
        "losses.feature=false",
        "ensemble.gamma=-0.9",
        "enhance.detail=false",
        "optimizer.learning_rate=0.05",
        "losses.own.darker.weight=3",
    ]
    train(photos, tmp_path / "run", *settings, steps=20, losses=darker)
    feint.export(tmp_path / "run", tmp_path / "dark.onnx")
    pixels = load(photos / "coffee.png")
    assert feint.attack(pixels, generator=tmp_path / "dark.onnx").mean() < pixels.mean() - 8
    assert feint.load_attack(generator=tmp_path / "dark.onnx").card["recipe"]["losses"] == {
        "own": {"darker": {"weight": 3}}
    }
    with pytest.raises(feint.FeintError, match=r"pass it with --loss FILE\.py:darker"):
        train(photos, tmp_path / "run", *settings, steps=21, resume=True)


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda clean, adversarial: adversarial.logits, "one value for each image"),
        (lambda clean, adversarial: clean.logits.sum(1), "has no gradient"),
        (lambda adversarial: adversarial, "failed: TypeError"),
        (lambda clean, adversarial: adversarial.logit, r"failed at line \d+: AttributeError"),
        (lambda clean, adversarial: (adversarial.logits - 99).log().sum(1), "not a number"),
        (lambda clean, adversarial: adversarial.logits.softmax(1).mul_(2).sum(1), "inplace operation"),
    ],
)
def test_a_faulty_loss_is_named(photos, tmp_path, loss, cause):
    with pytest.raises(feint.FeintError, match=cause):
        train(photos, tmp_path / "run", losses=loss)
    assert not (tmp_path / "run").exists()


def test_other_peoples_files_run_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for name in ("checkpoint.safetensors", "g.onnx", "resnet18.mine.pt"):
        torch.save(Trap(), tmp_path / name)
    for attempt in (
        lambda: feint.export(tmp_path, tmp_path / "out.onnx"),
        lambda: feint.load_attack(generator=tmp_path / "g.onnx"),
        lambda: feint.load_attack("fgsm", models=str(tmp_path / "resnet18.mine.pt")),
    ):
        with pytest.raises(feint.FeintError):
            attempt()
    assert not (tmp_path / "ran").exists()


def test_sources_get_their_own_preprocessing_unless_the_recipe_or_its_run_says_otherwise(resnet18, photos, tmp_path):
    def seen(recipe, run, steps=1, **options):
        def spy(clean, adversarial):
            sizes.add(adversarial.images.shape[2:])
            return adversarial.images.mean((1, 2, 3))

        sizes, settings = set(), [*TINY, f"steps={steps}", *options.pop("settings", ())]
        feint.train(recipe, photos, tmp_path / run, settings=settings, models=resnet18, losses=spy, **options)
        return sizes

    for version, line in (("old", ""), ("new", "version = 2")):
        (tmp_path / f"{version}.toml").write_text(f'base = "fast"\n{line}')
    assert seen("fast", "a") == seen(tmp_path / "new.toml", "b") == {(224, 224)}
    assert seen("p-atn", "c") == seen(tmp_path / "old.toml", "d") == {(299, 299)}
    assert seen("fast", "d", steps=2, resume=True) == {(299, 299)}


def test_a_run_stored_at_version_1_keeps_its_299_px():
    assert Checkpoint.load(STORED / "format-1").recipe.ensemble.size == 299
