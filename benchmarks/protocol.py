"""Which models are trained against, held out, and used by each paper."""

# Nothing that ships has trained against these.
HELD_OUT = (
    "inception_v4.tf_in1k",
    "resnet18.a1_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "google/vit-base-patch16-224",
)
SOURCES = (
    "inception_v3.tv_in1k",
    "resnet50.a1_in1k",
    "densenet121.tv_in1k",
    "mobilenetv2_100.ra_in1k",
    "deit_tiny_patch16_224.fb_in1k",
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
APR_CNNS = (
    "vgg19.tv_in1k",
    "inception_v3.tv_in1k",
    "resnet152.tv_in1k",
    "densenet121.tv_in1k",
    "legacy_senet154.in1k",
    "wide_resnet50_2.tv_in1k",
    "mobilenetv2_100.ra_in1k",
)
APR_TRANSFORMERS = (
    "deit_tiny_patch16_224.fb_in1k",
    "deit_small_patch16_224.fb_in1k",
    "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    "vit_small_patch16_224.augreg_in21k_ft_in1k",
)
