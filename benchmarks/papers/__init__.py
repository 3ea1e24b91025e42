"""The two papers' experiments. The names stand here, so that they can be listed without torch."""

EXPERIMENTS = {
    "atn-table-1": "Attacks from Inception-v3 alone",
    "atn-table-2": "The robust-enhance modes",
    "atn-table-3": "Victims that resize",
    "atn-figure-2": "Eps from 1 to 32",
    "atn-table-4": "Attacks from an ensemble",
    "apr-few-shot": "Surrogates from the images that they attack, at eps 25 and 20",
    "apr-cross-domain": "Surrogates from photos, paintings and cartoons",
    "apr-generator": "A one-pass generator from a surrogate, on a ViT and behind the purifier too",
    "apr-detection": "DETR as the victim",
    "apr-segmentation": "DINOv2's video segmentation as the victim",
    "apr-ablations": "Training eps, inner steps, feature loss, length and data size",
    "apr-pictures": "Loss landscapes, loss surfaces, loss curves and Grad-CAM",
}
SCALES = ("reduced", "full")
