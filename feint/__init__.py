"""One-pass transferable adversarial attacks, for robustness competitions and for testing classifiers."""

from .api import attack, export, train
from .submission.errors import FeintError

__all__ = ["FeintError", "attack", "export", "train"]
