"""All that needs gradients: the model zoo, networks, losses, the training loop and export."""

from pathlib import Path


def bundled_recipes() -> dict[str, Path]:
    """Here, so that they can be listed without torch."""
    return {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.toml"))}
