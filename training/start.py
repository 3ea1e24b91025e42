"""Starting the kind of run that a recipe asks for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..defenses.user_model import UserModel, may_run_code
from ..submission.errors import FeintError
from .apr.groups import train_surrogates
from .apr.recipe import SurrogateRecipe
from .hardware import training_scope
from .loop import Job
from .photos import Photos
from .recipe import AnyRecipe, Recipe
from .targeted.trainer import TargetedTrainer
from .trainer import Trainer


@training_scope()
def start(recipe: AnyRecipe, images: Path, run: Path, job: Job, own: Mapping[str, UserModel]) -> None:
    """`own` holds the user's models, by the names that the recipe gives them."""
    if isinstance(recipe, SurrogateRecipe):
        train_surrogates(recipe, images, run, job)
        return
    for source in recipe.ensemble.models:
        if source.name not in own and may_run_code(source.name):
            raise FeintError(f"a recipe runs no code, so it cannot load {source.name}; pass it with --models")
    photos = Photos(images, job.team.device)
    learner: Any = Trainer if isinstance(recipe, Recipe) else TargetedTrainer
    job.train(recipe, photos, run, lambda dtype: learner(recipe, photos, dtype, own))
