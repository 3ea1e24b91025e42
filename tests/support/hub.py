"""Pretrained models, for the tests that need one."""

import os

import pytest
from huggingface_hub import snapshot_download


def from_hub(name):
    """Skips the test if the model does not download, except in CI, where that would hide a fault."""
    try:
        snapshot_download(name if "/" in name else f"timm/{name}", allow_patterns=["*.json", "model.safetensors"])
    except Exception as error:
        stop = pytest.fail if os.environ.get("FEINT_TESTS_NEED_HUB") else pytest.skip
        stop(f"{name} cannot be downloaded: {type(error).__name__}")
    return name
