import pickle

import pytest
import safetensors.torch
import timm
import torch

import feint
from feint.benchmarks.protocol import APR_CNNS, APR_TRANSFORMERS, ATN_MODELS
from feint.training import FILES_ONLY
from feint.training.zoo import load_model

CPU = torch.device("cpu")
SMALL = "test_resnet"  # timm's smallest
IMAGES = torch.rand(1, 3, 299, 299, generator=torch.Generator().manual_seed(0))


def untrained(classes=1000, architecture=SMALL):
    torch.manual_seed(0)
    return timm.create_model(architecture, num_classes=classes).eval()


def expected(network):
    mean, std = (torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    return network((IMAGES - mean) / std).detach()


@pytest.mark.parametrize("name", sorted({*ATN_MODELS, *APR_CNNS, *APR_TRANSFORMERS} - set(FILES_ONLY)))
def test_timm_knows_each_of_the_papers_models(name):
    assert timm.get_pretrained_cfg(name).num_classes == 1000 and name in feint.available("models")


@pytest.mark.parametrize("classes", [10, 1000])
def test_a_file_named_after_its_architecture_loads(tmp_path, classes):
    network, file = untrained(classes), tmp_path / f"{SMALL}.mine.safetensors"
    safetensors.torch.save_file(network.state_dict(), file)
    model = load_model(file, CPU)
    torch.testing.assert_close(model(IMAGES).logits, expected(network), atol=1e-4, rtol=1e-3)
    assert model.about().classes == classes and (model.aliases() is None) == (classes == 10)


def test_files_of_one_name_are_not_taken_for_one_model(colours, tmp_path):
    files = [tmp_path / folder / f"{SMALL}.x.pth" for folder in "ab"]
    for file in files:
        file.parent.mkdir()
        torch.save(timm.create_model(SMALL).state_dict(), file)
    feint.attack(colours, tmp_path / "out", method="fgsm", models=files[0])
    assert str(tmp_path).encode() not in (tmp_path / "out" / "red" / "red0.png").read_bytes()
    rows = [feint.score(colours, tmp_path / "out", models=file, control=False)["results"][0] for file in files]
    assert [row["access"] for row in rows] == ["white-box", "unknown"]
    with pytest.raises(feint.FeintError, match="two models are named"):
        feint.score(colours, tmp_path / "out", models=files)


def test_a_robust_checkpoint_is_taken_out_of_its_wrappers(tmp_path):
    network = untrained()
    state = {f"module.{part}.{k}": v for part in ("model", "attacker.model") for k, v in network.state_dict().items()}
    torch.save(
        {"model": state | {"module.normalizer.new_mean": torch.zeros(3)}, "epoch": 3}, tmp_path / f"{SMALL}.r.pt"
    )
    logits = load_model(tmp_path / f"{SMALL}.r.pt", CPU)(IMAGES).logits
    torch.testing.assert_close(logits, expected(network), atol=1e-4, rtol=1e-3)


def test_a_converted_model_in_the_weights_folder_loses_its_blank_class(tmp_path, monkeypatch):
    network = untrained(1001, "inception_v3")
    torch.save(network.state_dict() | {"AuxLogits.fc.bias": torch.zeros(1001)}, tmp_path / "inception_v3.ens3_adv.pth")
    monkeypatch.setenv("FEINT_WEIGHTS", str(tmp_path))
    logits, wanted = load_model("inception_v3.ens3_adv", CPU)(IMAGES).logits, expected(network)[:, 1:]
    torch.testing.assert_close(logits, wanted, atol=1e-3 * wanted.abs().max(), rtol=0)


def test_polynet_runs_at_299_px(tmp_path):
    from pretrainedmodels.models.polynet import PolyNet

    with torch.device("meta"):
        shapes = PolyNet().state_dict()
    # Views of one number, so that the file is small.
    torch.save({key: torch.tensor(1e-4).expand(t.shape) for key, t in shapes.items()}, tmp_path / "polynet.in1k.pth")
    outputs = load_model(tmp_path / "polynet.in1k.pth", CPU)(IMAGES)
    assert outputs.logits.shape == (1, 1000) and outputs.features.shape == (1, 2048, 8, 8)


@pytest.mark.parametrize("name", FILES_ONLY)
def test_a_model_that_no_hub_has_says_how_to_supply_it(name, monkeypatch):
    monkeypatch.delenv("FEINT_WEIGHTS", raising=False)
    with pytest.raises(feint.FeintError, match=f"{name}.pth in a folder, and set FEINT_WEIGHTS"):
        load_model(name, CPU)


def test_a_failed_download_says_how_to_supply_the_weights(monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(feint.FeintError, match=r"cannot download vgg19\.tv_in1k \(no network\).*FEINT_WEIGHTS"):
        load_model("vgg19.tv_in1k", CPU)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("mine.pth", {}, "name it after its timm architecture"),
        ("resnet18.mine.pth", {}, "does not fit"),
        (f"{SMALL}.mine.pth", {"layer9.weight": torch.zeros(1)}, "layer9.weight is left over"),
    ],
)
def test_weights_of_another_network_are_refused(tmp_path, name, change, cause):
    torch.save(untrained().state_dict() | change, tmp_path / name)
    with pytest.raises(feint.FeintError, match=cause):
        load_model(tmp_path / name, CPU)


def test_a_weights_file_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / f"{SMALL}.x.pth").write_bytes(pickle.dumps(Payload(), 2))
    with pytest.raises(feint.FeintError, match="cannot read"):
        load_model(tmp_path / f"{SMALL}.x.pth", CPU)
    assert not (tmp_path / "ran").exists()
