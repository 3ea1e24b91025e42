"""Recipes: short TOML files that say what to train."""

from pathlib import Path


def bundled_recipes() -> dict[str, Path]:
    """By name. Listing them needs no PyTorch."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
