"""One-pass transferable adversarial attacks, for robustness competitions and for testing classifiers."""

from .attacking import attack, load_attack
from .catalog import available
from .competing import arena, pack, validate
from .defenses.user_model import UserModel
from .judging import defend, score
from .learning import export, train
from .reproducing import reproduce
from .submission.errors import FeintError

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
