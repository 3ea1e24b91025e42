import numpy as np
import pytest
import timm
import torch
import transformers
from hub import from_hub
from hypothesis import given
from hypothesis import strategies as st
from pictures import load, random_pixels
from PIL import Image
from torchvision import transforms

import feint
from feint.models.loaders.processor import read_processor
from feint.models.loaders.timm_model import timm_preprocessing
from feint.models.preprocessing import Preprocessing
from feint.models.registry import load_model
from feint.models.tensors import resize_and_crop, to_tensor

CPU = torch.device("cpu")
SHAPES = [(299, 299), (400, 601), (333, 250), (31, 45)]
# One tag for each way in which timm's models differ: size, crop, its mode, filter and normalisation.
TIMM_CONFIGS = {
    (each.input_size, each.crop_pct, each.crop_mode, each.interpolation, each.mean, each.std): tag
    for tag in timm.list_pretrained()
    if (each := timm.get_pretrained_cfg(tag)).input_size[1] <= 400 or each.input_size[1] != each.input_size[2]
}
PROCESSORS = [
    ("ViT", {}),
    ("ViT", {"size": {"height": 64, "width": 96}, "do_normalize": False, "resample": 1}),
    ("ViT", {"do_rescale": False, "image_mean": [120, 110, 100], "image_std": [60, 61, 62]}),
    ("DeiT", {}),
    ("Beit", {}),
    ("Bit", {"size": {"shortest_edge": 256}}),
    ("CLIP", {}),
    ("Siglip", {}),
    ("ConvNext", {"size": {"shortest_edge": 224}}),
    ("ConvNext", {"size": {"shortest_edge": 384}}),
    ("EfficientNet", {"resample": 0}),
    ("EfficientNet", {"include_top": False, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ("EfficientNet", {"do_center_crop": True}),
    ("Levit", {}),
    ("MobileNetV1", {}),
    ("MobileNetV2", {}),
    ("MobileViT", {}),
    ("MobileViT", {"size": {"shortest_edge": 288}, "do_flip_channel_order": False}),
    ("PoolFormer", {}),
    ("Pvt", {}),
    ("Segformer", {"size": {"height": 224, "width": 224}}),
]


def levels_apart(preprocessing, pixels, theirs):
    ours = preprocessing.normalise(preprocessing.resize_and_crop(pixels))
    return np.abs((ours - theirs.permute(1, 2, 0).numpy()) * preprocessing.std * 255)


def test_the_tensor_is_timms_for_every_kind_of_configuration():
    assert len(TIMM_CONFIGS) > 80 and {key[2] for key in TIMM_CONFIGS} == {"center", "squash", "border"}
    for index, tag in enumerate(TIMM_CONFIGS.values()):
        config = timm.get_pretrained_cfg(tag).to_dict()
        transform = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=config))
        for shape in SHAPES[index % 2 :: 2]:
            pixels = random_pixels(*shape)
            assert levels_apart(timm_preprocessing(config), pixels, transform(Image.fromarray(pixels))).max() < 0.01, (
                tag
            )


@pytest.mark.parametrize(("kind", "options"), PROCESSORS)
def test_the_tensor_is_the_processors(kind, options):
    processor = getattr(transformers, f"{kind}ImageProcessor")(**options)
    preprocessing = read_processor(kind, processor)
    for shape in SHAPES:
        pixels = random_pixels(*shape, seed=1)
        gaps = levels_apart(
            preprocessing, pixels, processor(Image.fromarray(pixels), return_tensors="pt").pixel_values[0]
        )
        assert gaps.mean() < 0.05 and np.quantile(gaps, 0.99) < 1.01


@pytest.mark.parametrize(
    ("kind", "options"),
    [("ViT", {"do_resize": False}), ("Perceiver", {}), ("Donut", {"size": {"height": 64, "width": 48}})],
)
def test_a_processor_with_other_steps_is_refused(kind, options):
    with pytest.raises(feint.FeintError, match=f"cannot reproduce the steps of net's {kind}"):
        read_processor("net", getattr(transformers, f"{kind}ImageProcessor")(**options))


@given(
    shape=st.tuples(st.integers(1, 400), st.integers(1, 400)),
    fit=st.sampled_from(["squash", "cover", "contain"]),
    interpolation=st.sampled_from(["nearest", "bilinear", "bicubic", "lanczos"]),
    box=st.sampled_from([(40, 40), (55, 55), (60, 45)]),
)
def test_the_differentiable_twin_differs_only_by_rounding(shape, fit, interpolation, box):
    preprocessing, pixels = (
        Preprocessing((48, 44), box, fit, interpolation, fill=(9, 99, 199)),
        64 + random_pixels(*shape) // 2,
    )
    twin = 255 * resize_and_crop(to_tensor([pixels], CPU), preprocessing)[0].permute(1, 2, 0).numpy()
    assert np.abs(twin - preprocessing.resize_and_crop(pixels)).max() < 1.5


def test_a_declared_crop_is_torchvisions():
    declared, pixels = feint.UserModel("x", size=224, crop=0.875), random_pixels(301, 450)
    theirs = transforms.CenterCrop(224)(transforms.Resize(256)(Image.fromarray(pixels)))
    assert (Preprocessing().overridden_by(declared).resize_and_crop(pixels) == np.asarray(theirs)).all()


def test_a_very_long_image_is_not_enlarged_whole():
    assert Preprocessing((224, 224), fit="cover").resize_and_crop(np.full((1, 10**6, 3), 7, np.uint8)).mean() == 7


@pytest.mark.parametrize("name", ["hrnet_w18_small", "dla46_c", "pvt_v2_b0", "test_vit", "mobilevit_xxs"])
def test_a_weights_file_answers_as_timm_does(tmp_path, photos, name):
    network, pixels = timm.create_model(name).eval(), load(photos / "coffee.png")[:200]
    torch.save(network.state_dict(), tmp_path / f"{name}.mine.pth")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    theirs = network(transform(Image.fromarray(pixels))[None]).detach().numpy()
    model = load_model(tmp_path / f"{name}.mine.pth", CPU)
    np.testing.assert_allclose(model.logits([pixels]), theirs, atol=1e-3 * np.abs(theirs).max())
    assert feint.attack(pixels, method="fgsm", models=tmp_path / f"{name}.mine.pth").shape == pixels.shape


@pytest.fixture
def saved_model(tmp_path):
    """A transformers model in a folder, whose processor flips the channels."""
    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], num_labels=7)
    processor = transformers.MobileViTImageProcessor(size={"shortest_edge": 40}, crop_size={"height": 32, "width": 32})
    network, folder = transformers.ResNetForImageClassification(config).eval(), tmp_path / "private" / "net"
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder, network, processor


def test_a_saved_transformers_model_answers_as_its_library_does(saved_model, photos):
    (folder, network, processor), pixels = saved_model, load(photos / "coffee.png")[:200]
    theirs = network(**processor(Image.fromarray(pixels), return_tensors="pt")).logits.detach().numpy()
    np.testing.assert_allclose(load_model(folder, CPU).logits([pixels]), theirs, atol=2e-3)


def test_a_local_models_path_reaches_no_stamp_report_or_card(saved_model, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    feint.attack(photos, "out", method="fgsm", models=saved_model[0])
    report = feint.score(photos, "out", models="private/net", json="r.json", csv="r.csv", html="r.html")
    feint.train(
        "p-atn",
        photos,
        "run",
        models="private/net",
        settings=["steps=1", "batch_size=2", "network={widths=[4,8],blocks=[0,1]}"],
    )
    monkeypatch.chdir(tmp_path / "run")
    feint.export(".", tmp_path / "g.onnx")
    assert (report["results"][0]["model"], report["results"][0]["access"]) == ("net", "white-box")
    for file in ("out/coffee.png", "r.json", "r.csv", "r.html", "g.onnx"):
        assert b"private" not in (tmp_path / file).read_bytes()


def test_another_size_and_no_crop_can_be_asked_for(resnet18, tmp_path):
    (tmp_path / "m.toml").write_text(f'model = "{resnet18}"\nsize = 299\ncrop = false\ninterpolation = "bilinear"')
    own, short, declared = (load_model(spec, CPU) for spec in (resnet18, f"{resnet18}@299", tmp_path / "m.toml"))
    assert (own.preprocessing.size, own.preprocessing.box) == ((224, 224), (235, 235))
    assert short.preprocessing == declared.preprocessing == own.preprocessing.whole((299, 299))
    assert load_model(feint.UserModel(resnet18, size=160), CPU).preprocessing.box == (167, 167)


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "microsoft/resnet-50"])
def test_pgd_survives_the_librarys_own_transform(photos, tmp_path, name):
    if "/" in from_hub(name):
        classify = transformers.pipeline("image-classification", name, top_k=1)
        answer = lambda image: classify(image)[0]["label"]  # noqa: E731
    else:
        network = timm.create_model(name, pretrained=True).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
        answer = lambda image: network(transform(image)[None]).argmax()  # noqa: E731
    (tmp_path / "in").mkdir()
    for photo, size in (("coffee", (900, 600)), ("chelsea", (70, 90))):
        Image.open(photos / f"{photo}.png").resize(size).save(tmp_path / "in" / f"{photo}.png")
    feint.attack(tmp_path / "in", tmp_path / "out", method="pgd", models=name, eps=8)
    for path in (tmp_path / "in").iterdir():
        assert answer(Image.open(path)) != answer(Image.open(tmp_path / "out" / path.name))
