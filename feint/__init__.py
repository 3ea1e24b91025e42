"""One-pass transferable adversarial attacks, for robustness competitions and for testing classifiers."""

from feint.api.attacks import attack, load_attack
from feint.api.catalog import available, samples
from feint.api.papers import reproduce
from feint.api.robustness import evaluate
from feint.api.scoring import defend, score
from feint.api.submissions import arena, pack, validate
from feint.api.training import export, train
from feint.core.errors import FeintError
from feint.models.declaration import UserModel

__version__ = "0.4.0"
__all__ = [
    "FeintError",
    "UserModel",
    "arena",
    "attack",
    "available",
    "defend",
    "evaluate",
    "export",
    "load_attack",
    "pack",
    "reproduce",
    "samples",
    "score",
    "train",
    "validate",
]
