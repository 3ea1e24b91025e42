import pickle
from itertools import product

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from pictures import random_pixels
from PIL import Image

import feint
from feint.models.catalog import APR_CNNS, APR_TRANSFORMERS, ATN_MODELS, FILES_ONLY, MOBILENET
from feint.models.registry import load_model

CPU = torch.device("cpu")
SMALL = "test_resnet"  # timm's smallest
PIXELS = random_pixels(250, 330)


def untrained(classes=1000, architecture=SMALL):
    torch.manual_seed(0)
    return timm.create_model(architecture, num_classes=classes).eval()


def expected(network):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return network(transform(Image.fromarray(PIXELS))[None]).detach()


def logits(spec):
    return torch.from_numpy(load_model(spec, CPU).logits([PIXELS]))


@pytest.mark.parametrize("name", sorted({*ATN_MODELS, *APR_CNNS, *APR_TRANSFORMERS} - {*FILES_ONLY, MOBILENET}))
def test_timm_knows_each_of_the_papers_models(name):
    assert timm.get_pretrained_cfg(name).num_classes == 1000 and name in feint.available("models")


def test_torchvisions_mobilenet_answers_as_in_torchvision(tmp_path, photos):
    torch.manual_seed(0)
    network, photo = torchvision.models.mobilenet_v2(), Image.open(photos / "coffee.png").resize((400, 300))
    for _ in range(30):  # untrained, its features vanish until the norms have seen some images
        network(torch.randn(2, 3, 32, 32))
    torch.save(network.state_dict(), tmp_path / f"{MOBILENET}.pth")
    theirs = network.eval()(torchvision.models.MobileNet_V2_Weights.IMAGENET1K_V1.transforms()(photo)[None])
    ours = load_model(tmp_path / f"{MOBILENET}.pth", CPU).logits([np.asarray(photo)])
    assert theirs.std() > 0.01 and MOBILENET in APR_CNNS
    torch.testing.assert_close(torch.from_numpy(ours), theirs, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("classes", [10, 1000])
def test_a_file_named_after_its_architecture_loads(tmp_path, classes):
    network, file = untrained(classes), tmp_path / f"{SMALL}.mine.safetensors"
    safetensors.torch.save_file(network.state_dict(), file)
    model = load_model(file, CPU)
    torch.testing.assert_close(logits(file), expected(network), atol=1e-4, rtol=1e-3)
    assert model.info.classes == classes and (model.info.aliases is None) == (classes == 10)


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
    for part, key in product(("normalizer", "attacker.normalize"), ("mean", "std")):
        state[f"module.{part}.new_{key}"] = torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1)
    torch.save({"model": state, "epoch": 3}, tmp_path / f"{SMALL}.r.pt")
    torch.testing.assert_close(logits(tmp_path / f"{SMALL}.r.pt"), expected(network), atol=1e-4, rtol=1e-3)


def test_a_converted_model_in_the_weights_folder_loses_its_blank_class(tmp_path, monkeypatch):
    network = untrained(1001, "inception_v3")
    torch.save(network.state_dict() | {"AuxLogits.fc.bias": torch.zeros(1001)}, tmp_path / "inception_v3.ens3_adv.pth")
    monkeypatch.setenv("FEINT_WEIGHTS", str(tmp_path))
    wanted = expected(network)[:, 1:]
    torch.testing.assert_close(logits("inception_v3.ens3_adv"), wanted, atol=1e-3 * wanted.abs().max(), rtol=0)


def test_polynet_runs_at_299_px(tmp_path):
    from pretrainedmodels.models.polynet import PolyNet

    with torch.device("meta"):
        shapes = PolyNet().state_dict()
    # Views of one number, so that the file is small.
    torch.save({key: torch.tensor(1e-4).expand(t.shape) for key, t in shapes.items()}, tmp_path / "polynet.in1k.pth")
    outputs = load_model(tmp_path / "polynet.in1k.pth@299", CPU).probe()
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


@pytest.mark.parametrize("dump", [lambda thing, path: path.write_bytes(pickle.dumps(thing, 2)), torch.save])
def test_a_weights_file_cannot_run_code(tmp_path, dump):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    dump(Payload(), tmp_path / f"{SMALL}.x.pth")
    with pytest.raises(feint.FeintError, match="cannot read"):
        load_model(tmp_path / f"{SMALL}.x.pth", CPU)
    assert not (tmp_path / "ran").exists()
