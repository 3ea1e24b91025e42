"""The attack methods, by name. A method's module is imported only when it is asked for."""

from __future__ import annotations

import inspect
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from feint.core.errors import FeintError, needs_extra, suggest
from feint.core.user_code import names_code

if TYPE_CHECKING:
    from .base import Attack

# What builds each, and a description. The builder's parameters are the options that the method takes.
METHODS = {
    "generator": ("feint.submission.generator:load_generator", "one pass of a small network"),
    "refine": ("feint.submission.refinement:load_refinement", "gradient steps on random views, after the generator"),
    "noise": ("feint.attacks.noise:SignNoise", "random signs, the control that any attack must beat"),
    "fgsm": ("feint.attacks.gradient.fgsm:FGSM", "one sign step"),
    "pgd": ("feint.attacks.gradient.fgsm:PGD", "sign steps from a random start"),
    "mi-fgsm": ("feint.attacks.gradient.fgsm:MIFGSM", "sign steps with momentum"),
    "di-fgsm": ("feint.attacks.gradient.di_fgsm:DIFGSM", "MI-FGSM on resized and padded views"),
    "bsr": ("feint.attacks.gradient.bsr:BSR", "MI-FGSM on views with shuffled and turned blocks"),
    "apgd": ("feint.attacks.gradient.apgd:APGD", "the strongest white-box attack, with steps that adapt"),
    "square": ("feint.attacks.square:Square", "a random search that needs only the model's scores"),
    "apr": ("feint.training.apr.surrogates:load_attack", "sign steps on an autoencoder, with no classifier"),
}
USER_ATTACK = "feint.attacks.user_attack:UserAttack"
COMMON = ("seed", "device")  # any method may be given these, and one that has no use for them ignores them


def build_attack(method: Any, **options: Any) -> Attack:
    """An option that is None is left at the method's default. What is not a method's name is a user's attack."""
    own = not isinstance(method, str) or names_code(method)
    if not own and method not in METHODS:
        raise FeintError(f"no method '{method}'; {suggest(method, METHODS)}")
    with needs_extra("train"):
        build = partial(resolve_name(USER_ATTACK), method) if own else resolve_name(METHODS[method][0])
        taken = inspect.signature(build).parameters
        given = {key: value for key, value in options.items() if value is not None}
        if unused := [key for key in given if key not in (*taken, *COMMON)]:
            option = "--" + unused[0].replace("_", "-")
            raise FeintError(f"the method {method} takes no {option}; leave it out, or choose another --method")
        attack: Attack = build(**{key: value for key, value in given.items() if key in taken})
    attack.built_from = method, given
    return attack
