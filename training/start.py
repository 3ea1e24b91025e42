"""Starting the kind of run that a recipe asks for."""

from pathlib import Path
from typing import Any

from ..defenses.user_model import may_run_code
from ..submission.errors import FeintError
from .apr.groups import train_surrogates
from .apr.recipe import SurrogateRecipe
from .hardware import training_scope
from .loop import Job
from .photos import Photos
from .recipe import AnyRecipe, Recipe
from .supplied import Supplied
from .targeted.trainer import TargetedTrainer
from .trainer import Trainer


@training_scope()
def start(recipe: AnyRecipe, images: Path, run: Path, job: Job, own: Supplied) -> None:
    if isinstance(recipe, SurrogateRecipe):
        train_surrogates(recipe, images, run, job)
        return
    for source in recipe.ensemble.models:
        if source.name not in own.models and may_run_code(source.name):
            raise FeintError(f"a recipe runs no code, so it cannot load {source.name}; pass it with --models")
    photos = Photos(images, job.team.device)
    learner: Any = Trainer if isinstance(recipe, Recipe) else TargetedTrainer
    job.train(recipe, photos, run, lambda dtype: learner(recipe, photos, dtype, own))
