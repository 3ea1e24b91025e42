"""All that needs gradients: the model zoo, networks, losses, the training loop and export."""

from pathlib import Path

# The ATN paper's models that no hub has, and where their weights come from.
FILES_ONLY = {
    "polynet.in1k": "the polynet extra, and pretrainedmodels' polynet-f71d82a5.pth",
    "inception_v3.ens3_adv": "TensorFlow's ens3_adv_inception_v3, converted to timm's names",
    "inception_v3.ens4_adv": "TensorFlow's ens4_adv_inception_v3, converted to timm's names",
}


def bundled_recipes() -> dict[str, Path]:
    """Here, so that they can be listed without torch."""
    return {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.toml"))}
