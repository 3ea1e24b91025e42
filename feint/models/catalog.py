"""Which models are trained against, held out, and used by each paper."""

from collections.abc import Sequence

# Nothing that ships has trained against these.
HELD_OUT = (
    "inception_v4.tf_in1k",
    "resnet18.a1_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "google/vit-base-patch16-224",
    "microsoft/swin-tiny-patch4-window7-224",
)
# The default defence. CNNs and Swin-T would make it worse, since attacks transfer to them.
DEFENDED_MODELS = ("google/vit-base-patch16-224", "vit_base_patch16_224.augreg2_in21k_ft_in1k")
SOURCES = (
    "inception_v3.tv_in1k",
    "resnet50.a1_in1k",
    "densenet121.tv_in1k",
    "mobilenetv2_100.ra_in1k",
    "deit_tiny_patch16_224.fb_in1k",
)
# They take turns, in this order.
REFINEMENT_SOURCES = (
    "convnext_tiny.fb_in1k",
    "deit_tiny_patch16_224.fb_in1k",
    "densenet121.tv_in1k",
    "resnet50.a1_in1k",
)
# The ATN paper's seven black-box models. Its ensemble adds SENet-154, PNASNet and DenseNet-121.
ATN_VICTIMS = (
    "inception_v4.tf_in1k",
    "inception_resnet_v2.tf_in1k",
    "polynet.in1k",
    "nasnetalarge.tf_in1k",
    "resnetv2_101.a1h_in1k",
    "inception_v3.ens3_adv",
    "inception_v3.ens4_adv",
)
ATN_MODELS = (SOURCES[0], *ATN_VICTIMS, "legacy_senet154.in1k", "pnasnet5large.tf_in1k", "densenet121.tv_in1k")
MOBILENET = "mobilenet_v2.tv_in1k"  # from torchvision, since timm lacks these weights
APR_CNNS = (
    "vgg19_bn.tv_in1k",
    "inception_v3.tv_in1k",
    "resnet152.tv_in1k",
    "densenet121.tv_in1k",
    "legacy_senet154.in1k",
    "wide_resnet101_2.tv_in1k",
    MOBILENET,
)
APR_TRANSFORMERS = (
    "deit_tiny_patch16_224.fb_in1k",
    "deit_small_patch16_224.fb_in1k",
    "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    "vit_small_patch16_224.augreg_in21k_ft_in1k",
)
# The ATN paper's models that no hub has, and where their weights come from.
FILES_ONLY = {
    "polynet.in1k": "the polynet extra, and pretrainedmodels' polynet-f71d82a5.pth",
    "inception_v3.ens3_adv": "TensorFlow's ens3_adv_inception_v3, converted to timm's names",
    "inception_v3.ens4_adv": "TensorFlow's ens4_adv_inception_v3, converted to timm's names",
}
# transformers' conversions of timm weights.
SAME_WEIGHTS = {
    "microsoft/resnet-50": "resnet50.a1_in1k",
    "facebook/deit-tiny-patch16-224": "deit_tiny_patch16_224.fb_in1k",
    "facebook/convnext-tiny-224": "convnext_tiny.fb_in1k",
}


def is_among(name: str, sources: Sequence[str]) -> bool:
    """Whether the model is one of `sources`, perhaps at another size or from another library."""

    def weights(name: str) -> str:
        name = name.partition("@")[0].removeprefix("timm/")
        return SAME_WEIGHTS.get(name, name)

    return weights(name) in map(weights, sources)
