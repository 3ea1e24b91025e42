"""One-pass transferable adversarial attacks, for robustness competitions and for testing classifiers."""

from feint.models.declaration import UserModel
from feint.submission.errors import FeintError

from .attacking import attack, load_attack
from .catalog import available
from .competing import arena, pack, validate
from .judging import defend, score
from .learning import export, train
from .reproducing import reproduce

__all__ = [
    "FeintError",
    "UserModel",
    "arena",
    "attack",
    "available",
    "defend",
    "export",
    "load_attack",
    "pack",
    "reproduce",
    "score",
    "train",
    "validate",
]
